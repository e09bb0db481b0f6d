package sftp_test

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/mockstore"
	"github.com/fetch/fetch/internal/testkit/sftptest"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/schemes/sftp"
	"github.com/fetch/fetch/uri"
)

// tenantServer is a server with a file, and a client whose own handler and stored password could both read it.
type tenantServer struct {
	*sftptest.Server
	client *mockstore.Client
	url    string
	// key is ann's, and scanned the server's as ssh-keyscan prints it.
	key, scanned string
}

func startTenantServer(t *testing.T) tenantServer {
	server := sftptest.Start(t, testfile.Tree{"f": "private"}.Write(t, t.TempDir()))
	key, keyErr := os.ReadFile(filepath.Join(server.Dir, "key"))
	scanned, err := os.ReadFile(filepath.Join(server.Dir, "known_hosts"))
	mockstore.Must(t, errors.Join(keyErr, err))
	own := sftp.Config{Dir: server.Dir, KeyFiles: []string{filepath.Join(server.Dir, "key")}, NoAgent: true}
	stored := func(*uri.URL) (fetch.Credential, bool) {
		return fetch.Credential{User: "ann", Password: "secret"}, true
	}
	client := mockstore.NewClient(t, "sftp", own.New, fetch.Config{Credentials: stored})
	return tenantServer{server, client, "sftp://ann@" + server.Addr + "/~/f", string(key), string(scanned)}
}

func (s tenantServer) stat(t *testing.T, config sftp.Config) error {
	_, err := s.client.Stat(t.Context(), s.url, fetch.WithHandler("sftp", config.New))
	return err
}

func strangersKeys(t *testing.T, passphrase string) (private, public string) {
	key := ed25519.NewKeyFromSeed([]byte(strings.Repeat("s", ed25519.SeedSize)))
	block, err := ssh.MarshalPrivateKey(key, "")
	if passphrase != "" {
		block, err = ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte(passphrase))
	}
	half, halfErr := ssh.NewPublicKey(key.Public())
	mockstore.Must(t, errors.Join(err, halfErr))
	return string(pem.EncodeToMemory(block)), string(ssh.MarshalAuthorizedKey(half))
}

func TestKeysInMemoryAreReadAsTheyAreSaved(t *testing.T) {
	s := startTenantServer(t)
	_, plain, _ := strings.Cut(s.scanned, " ")
	_, other := strangersKeys(t, "")
	onWindows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	for name, config := range map[string]sftp.Config{
		"plain":       {Key: s.key, HostKey: plain},
		"trimmed":     {Key: " " + strings.TrimSpace(s.key), HostKey: strings.TrimSpace(plain)},
		"on Windows":  {Key: onWindows(s.key), HostKey: onWindows(plain)},
		"ssh-keyscan": {Key: s.key, HostKey: "# host:22 SSH-2.0\n" + other + "\n" + s.scanned},
	} {
		if err := s.stat(t, config); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestATenantCannotUseAnothersSessionOrKey(t *testing.T) {
	s := startTenantServer(t)
	_, err := s.client.Stat(t.Context(), s.url)
	mockstore.Must(t, errors.Join(err, s.stat(t, sftp.Config{Key: s.key, HostKey: s.scanned})))
	wrong, _ := strangersKeys(t, "")
	mockstore.WantError(t, s.stat(t, sftp.Config{Key: wrong, HostKey: s.scanned}), schemes.ErrLogin)
	mockstore.Must(t, os.Rename(filepath.Join(s.Dir, "key"), filepath.Join(s.Dir, "id_ed25519")))
	mockstore.WantError(t, s.stat(t, sftp.Config{Dir: s.Dir, HostKey: s.scanned}), schemes.ErrLogin, "neither a key nor a password")
	s.url = strings.Replace(s.url, "ann@", "", 1)
	mockstore.WantError(t, s.stat(t, sftp.Config{Key: s.key, HostKey: s.scanned}), fs.ErrInvalid, "name the user")
}

func TestAGivenHostKeyBeatsTheFiles(t *testing.T) {
	s := startTenantServer(t)
	_, other := strangersKeys(t, "")
	testfile.Tree{"config": "StrictHostKeyChecking no\nNoHostAuthenticationForLocalhost yes\n"}.Write(t, s.Dir)
	client := mockstore.NewClient(t, "sftp", sftp.Config{Dir: s.Dir, Key: s.key, HostKey: other, NoAgent: true}.New, fetch.Config{})
	_, err := client.Stat(t.Context(), s.url)
	mockstore.WantError(t, err, fetch.ErrTLS, "is not the one that was given")
}

func TestAKeyThatCannotBeReadIsNamed(t *testing.T) {
	s := startTenantServer(t)
	locked, public := strangersKeys(t, "passphrase")
	for _, test := range []struct {
		config sftp.Config
		want   string
	}{
		{sftp.Config{Key: locked, HostKey: s.scanned}, "Key has a passphrase"},
		{sftp.Config{Key: public, HostKey: s.scanned}, "Key is no private key"},
		{sftp.Config{Key: s.key, HostKey: "SHA256:47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU"}, "a fingerprint is not enough"},
		{sftp.Config{Key: s.key, HostKey: "@revoked " + public}, "HostKey has a line that is no public key"},
		{sftp.Config{Key: s.key, HostKey: " \n"}, "HostKey has no key"},
		{sftp.Config{Key: s.key}, "HostKey is empty"},
	} {
		mockstore.WantError(t, s.stat(t, test.config), fs.ErrInvalid, test.want)
	}
}
