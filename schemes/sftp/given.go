package sftp

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"golang.org/x/crypto/ssh"
)

// givenKeys are those that a [Config] holds in memory. Either field may be empty.
type givenKeys struct {
	user ssh.Signer
	host keySet
}

// fingerprint is that of the user's key, or empty.
func (g givenKeys) fingerprint() string {
	if g.user == nil {
		return ""
	}
	return ssh.FingerprintSHA256(g.user.PublicKey())
}

func (c Config) givenKeys() (given givenKeys, err error) {
	if c.Key != "" {
		if given.user, err = parseUserKey(c.Key); err != nil {
			return given, fmt.Errorf("%w: Key %s", fs.ErrInvalid, err.Error())
		}
	}
	if c.HostKey != "" {
		if given.host, err = parseHostKeys(c.HostKey); err != nil {
			return given, fmt.Errorf("%w: HostKey %s", fs.ErrInvalid, err.Error())
		}
	}
	return given, nil
}

// trimText removes the BOM and the white space that an editor or a form may have added.
func trimText(text string) string { return strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")) }

// parseUserKey's error is the end of a sentence, and quotes nothing of the key.
func parseUserKey(text string) (ssh.Signer, error) {
	key, err := ssh.ParsePrivateKey([]byte(trimText(text) + "\n"))
	if _, isLocked := errors.AsType[*ssh.PassphraseMissingError](err); isLocked {
		return nil, errors.New("has a passphrase; remove that with ssh-keygen -p")
	}
	if err != nil {
		return nil, errors.New(`is no private key as ssh-keygen writes it, which starts with "-----BEGIN"`)
	}
	return key, nil
}

// parseHostKeys refuses a line that it cannot read, and a marked one: the key after "@revoked" must not come to be trusted.
func parseHostKeys(text string) (keys keySet, err error) {
	for line := range strings.Lines(trimText(text)) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)) // it takes a host's name before the key for options
		if err != nil || line[0] == '@' {
			return nil, errors.New(`has a line that is no public key, such as "ssh-ed25519 AAAA..."; a fingerprint is not enough, but ssh-keyscan prints the key`)
		}
		keys = append(keys, plainKey(key))
	}
	if len(keys) == 0 {
		return nil, errors.New("has no key")
	}
	return keys, nil
}
