package signature

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"
)

const (
	sshArmour = "-----BEGIN SSH SIGNATURE-----"
	// sshNamespace keeps a signature of a commit or a message from passing for a file's.
	sshNamespace = "file"
)

// addSSH takes a key alone, or after its principals. It refuses options that it would not heed, such as an end date.
func (k *Keys) addSSH(line string) error {
	key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if fields := strings.Fields(line); err != nil && len(fields) > 1 {
		key, _, options, _, err = ssh.ParseAuthorizedKey([]byte(strings.Join(fields[1:], " ")))
	} else {
		options = slices.DeleteFunc(options, isPrincipal)
	}
	if err != nil {
		return errors.New("it is no public key of OpenPGP, minisign or SSH")
	}
	for _, option := range options {
		name, value, _ := strings.Cut(option, "=")
		if !strings.EqualFold(name, "namespaces") {
			return errors.New("of an SSH key's options, only namespaces is supported")
		}
		isOurs := func(namespace string) bool { return namespace == sshNamespace || namespace == "*" }
		if strings.Contains(value, "!") || !slices.ContainsFunc(strings.Split(strings.Trim(value, `"`), ","), isOurs) {
			return nil
		}
	}
	k.ssh = append(k.ssh, key)
	return nil
}

func isPrincipal(word string) bool {
	return !strings.Contains(word, "=") && word != "cert-authority" && !strings.HasPrefix(word, "@")
}

func (k *Keys) verifySSH(content io.Reader, text []byte) error {
	signature, err := sshsig.Unarmor(text)
	if err != nil {
		return refuse("the SSH signature cannot be read: %v", err)
	}
	at := slices.IndexFunc(k.ssh, func(key ssh.PublicKey) bool { return bytes.Equal(key.Marshal(), signature.PublicKey.Marshal()) })
	switch {
	case at < 0:
		return refuse("it is signed by the SSH key %s, which is not among the signers", ssh.FingerprintSHA256(signature.PublicKey))
	case signature.Namespace != sshNamespace:
		return refuse("the SSH signature is for the namespace %.40q, and not %q", signature.Namespace, sshNamespace)
	}
	if err := sshsig.Verify(content, signature, k.ssh[at], signature.HashAlgorithm, sshNamespace); err != nil {
		return refuse("%v (%v)", errAltered, err)
	}
	return nil
}
