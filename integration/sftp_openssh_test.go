//go:build unix

package integration

import (
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fetch/fetch/internal/testkit/daemon"
	"github.com/fetch/fetch/internal/testkit/testenv"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/schemes"
)

func TestOpenSSHAsDropBox(t *testing.T) {
	for name, c := range map[string]struct {
		requests string
		replaces bool
	}{
		"no posix-rename":     {"-P posix-rename", true},
		"no STAT":             {"-P stat,lstat,fstat", true},
		"no looking":          {"-P stat,lstat,fstat,opendir,read", true},
		"no rename":           {"-P rename,posix-rename", false},
		"no rename or delete": {"-P rename,posix-rename,remove,rmdir", false},
		"only writing":        {"-p open,write,close,mkdir", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			root := t.TempDir()
			server := daemon.ForTest(t, daemon.SSHD, daemon.Site{Root: root, Extra: "ForceCommand internal-sftp " + c.requests})
			put := func(content string) error {
				piped := io.MultiReader(strings.NewReader(content))
				_, err := sshClient(t, server.Dir).Upload(t.Context(), server.URL+"in/a.csv", piped)
				return err
			}
			must(t, put("first"))
			testfile.Tree{"in/a.csv": "first"}.Check(t, root)

			want := "first"
			if c.replaces {
				want = "second"
			}
			if err := put("second"); (err == nil) != c.replaces {
				t.Errorf("replacing the file: got %v", err)
			}
			testfile.Tree{"in/a.csv": want}.Check(t, root)
		})
	}
}

func TestOpenSSHWithOneAlgorithm(t *testing.T) {
	for server, config := range map[string]string{
		"KexAlgorithms diffie-hellman-group-exchange-sha256": "",
		"KexAlgorithms diffie-hellman-group16-sha512":        "",
		"KexAlgorithms curve25519-sha256@libssh.org":         "",
		"KexAlgorithms diffie-hellman-group-exchange-sha1":   "KexAlgorithms +diffie-hellman-group-exchange-sha1",
		"Ciphers aes128-cbc\nMACs hmac-sha1":                 "Ciphers +aes128-cbc",
		"Ciphers aes128-cbc":                                 "Ciphers +aes128-cbc",
		"Ciphers 3des-cbc":                                   "Ciphers 3des-cbc",
	} {
		t.Run(server, func(t *testing.T) {
			t.Parallel()
			server := daemon.ForTest(t, daemon.SSHD, daemon.Site{Root: testfile.Tree{"a": string(big)}.Write(t, t.TempDir()), Extra: server})
			testfile.Tree{"config": config}.Write(t, server.Dir)
			wantDownload(t, sshClient(t, server.Dir), server.URL+"a", t.TempDir(), big)
		})
	}
}

func TestOpenSSHWithCertificates(t *testing.T) {
	daemon.SkipByDefault(t)
	t.Parallel()
	if _, err := exec.LookPath("ssh-keygen"); err != nil {
		testenv.Missing(t, "ssh-keygen")
	}
	me, err := user.Current()
	must(t, err)
	keys := t.TempDir()
	keygen := func(args ...string) {
		command := exec.Command("ssh-keygen", append([]string{"-q"}, args...)...)
		command.Dir = keys
		must(t, command.Run())
	}
	root := testfile.Tree{"a": string(big)}.Write(t, t.TempDir())
	keygen("-t", "ed25519", "-N", "", "-f", "authority")
	keygen("-t", "ecdsa", "-N", "", "-f", "host")
	keygen("-t", "rsa", "-b", "2048", "-N", "", "-f", "id_rsa")
	keygen("-s", "authority", "-I", "host", "-h", "-n", "127.0.0.1", "host.pub")
	keygen("-s", "authority", "-I", "user", "-n", me.Username, "id_rsa.pub")
	extra := "HostKey {}/host\nHostCertificate {}/host-cert.pub\nTrustedUserCAKeys {}/authority.pub"
	server := daemon.ForTest(t, daemon.SSHD, daemon.Site{Root: root, Extra: strings.ReplaceAll(extra, "{}", keys)})
	testfile.Tree{"known_hosts": "@cert-authority * " + testfile.Read(t, keys)["authority.pub"]}.Write(t, keys)
	wantDownload(t, sshClient(t, keys), server.URL+"a", t.TempDir(), big)

	must(t, os.Remove(filepath.Join(keys, "id_rsa-cert.pub")))
	_, err = sshClient(t, keys).Stat(t.Context(), server.URL+"a")
	wantError(t, err, schemes.ErrLogin)
	wantError(t, err, fs.ErrPermission)
}
