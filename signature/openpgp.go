package signature

import (
	"bytes"
	"cmp"
	"crypto"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/clearsign"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	openpgp "github.com/ProtonMail/go-crypto/openpgp/v2"

	"github.com/fetch/fetch/internal/base/fault"
)

const (
	openPGPKeyArmour       = "-----BEGIN PGP PUBLIC KEY BLOCK-----"
	openPGPSignatureArmour = "-----BEGIN PGP SIGNATURE-----"
	clearSignedArmour      = "-----BEGIN PGP SIGNED MESSAGE-----"
)

// isBinaryOpenPGP goes by the top bit, which every packet has, and a text only in its byte order mark.
func isBinaryOpenPGP(content []byte) bool {
	return len(content) > 0 && content[0] >= 0x80 && !slices.Contains([]byte{0xEF, 0xFE, 0xFF}, content[0])
}

func (k *Keys) addOpenPGP(packets io.Reader) error {
	keys, err := openpgp.ReadKeyRing(packets)
	if err != nil || len(keys) == 0 {
		return fault.Invalid("it is no OpenPGP key, as gpg --export writes one: %v", cmp.Or(err, io.EOF))
	}
	k.openPGP = append(k.openPGP, keys...)
	return nil
}

// addArmouredOpenPGP takes every block that it can, since a project's KEYS file may have some of kinds long dead.
func (k *Keys) addArmouredOpenPGP(text []byte) (err error) {
	before := len(k.openPGP)
	for _, rest := range bytes.Split(text, []byte(openPGPKeyArmour))[1:] {
		var packets []byte
		packets, err = unarmour(openPGPKeyArmour, rest)
		first, _ := packet.Read(bytes.NewReader(packets))
		if _, isSignature := first.(*packet.Signature); isSignature {
			return fault.Invalid("it has a revocation certificate apart from its key; import that with gpg, and export the key again")
		}
		if err == nil {
			err = k.addOpenPGP(bytes.NewReader(packets))
		}
	}
	if len(k.openPGP) > before {
		return nil
	}
	return fault.Invalid("its OpenPGP key cannot be read: %v", err)
}

// unarmour decodes the block that has that first line, and goes on with rest.
func unarmour(firstLine string, rest []byte) ([]byte, error) {
	block, err := armor.Decode(bytes.NewReader(append([]byte(firstLine), rest...)))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(block.Body)
}

// readClearSigned returns the signed text, and what stands around it.
func (k *Keys) readClearSigned(text []byte) (signed, unsigned []byte, err error) {
	block, after := clearsign.Decode(text)
	if block == nil {
		return nil, nil, refuse("the signature is missing: none was given, and the file is not clear-signed")
	}
	before, _, _ := bytes.Cut(text, []byte(clearSignedArmour))
	return block.Plaintext, slices.Concat(before, after), k.verifyOpenPGP(bytes.NewReader(block.Bytes), block.ArmoredSignature.Body)
}

// verifyArmouredOpenPGP joins the blocks, since several signers may each have added one.
func (k *Keys) verifyArmouredOpenPGP(content io.Reader, text []byte) error {
	if bytes.Contains(text, []byte(clearSignedArmour)) {
		return refuse("the signature is a clear-signed file, which is to be given in the place of the one that it signs")
	}
	var packets []io.Reader
	for _, rest := range bytes.Split(text, []byte(openPGPSignatureArmour))[1:] {
		block, err := unarmour(openPGPSignatureArmour, rest)
		if err != nil {
			return refuse("the OpenPGP signature cannot be read: %v", err)
		}
		packets = append(packets, bytes.NewReader(block))
	}
	return k.verifyOpenPGP(content, io.MultiReader(packets...))
}

// verifyOpenPGP takes any one signature by a key that is good, both when it signed and now.
func (k *Keys) verifyOpenPGP(content, packets io.Reader) error {
	message, err := openpgp.VerifyDetachedSignatureReader(k.openPGP, content, packets, nil)
	if err != nil {
		return refuse("the OpenPGP signature cannot be used: %v", err)
	}
	if _, err := io.Copy(io.Discard, message.UnverifiedBody); err != nil {
		return err
	}
	var unknownSigner, problem error
	for _, candidate := range message.SignatureCandidates {
		if candidate.SignedByEntity == nil {
			unknownSigner = refuse("it is signed by the OpenPGP key %016X, which is not among the signers", candidate.IssuerKeyId)
		} else if problem = k.checkSignature(candidate); problem == nil {
			return nil
		}
	}
	return cmp.Or(problem, unknownSigner, refuse("the OpenPGP signature is empty"))
}

func (k *Keys) checkSignature(candidate *openpgp.SignatureCandidate) error {
	id, now := candidate.IssuerKeyId, time.Now()
	// One file may have a key as it was, and another as it was revoked or prolonged.
	copies := k.openPGP.EntitiesById(id)
	canSign := func(key *openpgp.Entity) bool {
		_, ok := key.SigningKeyById(now, id, nil)
		return ok
	}
	switch err := candidate.SignatureError; {
	case slices.ContainsFunc(copies, func(key *openpgp.Entity) bool { return isRevoked(key, id, now) }):
		return refuse("the OpenPGP key %016X is revoked", id)
	case !slices.ContainsFunc(copies, canSign):
		return refuse("the OpenPGP key %016X %s", id, whyUnusable(candidate.SignedByEntity, id, now))
	case errors.Is(err, pgperrors.ErrSignatureExpired):
		return refuse("the OpenPGP signature has expired, or is dated in the future")
	case candidate.HashAlgorithm == crypto.SHA1:
		return refuse("the OpenPGP signature uses SHA-1, which can be forged")
	case err != nil:
		return refuse("%v (%v)", errAltered, err)
	}
	return nil
}

func isRevoked(key *openpgp.Entity, id uint64, now time.Time) bool {
	return key.Revoked(now) || errors.Is(verifySubkey(key, id, now), pgperrors.ErrKeyRevoked)
}

// verifySubkey is nil for the primary key.
func verifySubkey(key *openpgp.Entity, id uint64, now time.Time) error {
	for _, subkey := range key.Subkeys {
		if subkey.PublicKey.KeyId == id {
			_, err := subkey.Verify(now, nil)
			return err
		}
	}
	return nil
}

func whyUnusable(key *openpgp.Entity, id uint64, now time.Time) string {
	_, err := key.VerifyPrimaryKey(now, nil)
	switch err = cmp.Or(err, verifySubkey(key, id, now)); {
	case errors.Is(err, pgperrors.ErrKeyExpired):
		return "has expired"
	case err != nil:
		return "is not valid: " + err.Error()
	}
	return "is not for signing, or is too weak, as DSA and RSA below 2048 bits are"
}
