package signature

import (
	"io"
	"slices"

	"aead.dev/minisign"
)

const minisignComment = "untrusted comment:"

func (k *Keys) verifyMinisign(content io.Reader, text []byte) error {
	var signature minisign.Signature
	if err := signature.UnmarshalText(text); err != nil {
		return refuse("the signature cannot be read: %v", err)
	}
	at := slices.IndexFunc(k.minisign, func(key minisign.PublicKey) bool { return key.ID() == signature.KeyID })
	if at < 0 {
		return refuse("it is signed by the minisign key %016X, which is not among the signers", signature.KeyID)
	}
	matches, err := matchesMinisign(content, k.minisign[at], signature, text)
	if err == nil && !matches {
		return errAltered
	}
	return err
}

// matchesMinisign holds the file in memory only for the old form, which signs no hash.
func matchesMinisign(content io.Reader, key minisign.PublicKey, signature minisign.Signature, text []byte) (bool, error) {
	if signature.Algorithm != minisign.HashEdDSA {
		whole, err := readAll(content)
		return err == nil && minisign.Verify(key, whole, text), err
	}
	hashing := minisign.NewReader(content)
	_, err := io.Copy(io.Discard, hashing)
	return err == nil && hashing.Verify(key, text), err
}
