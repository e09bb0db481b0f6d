package sftp_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/sftptest"
	"github.com/fetch/fetch/internal/testkit/testenv"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/schemes/sftp"
)

// seeded returns the server's key for 0, and ann's for 1.
func seeded(seed byte) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize))
}

func signer(seed byte) ssh.Signer {
	s, _ := ssh.NewSignerFromKey(seeded(seed))
	return s
}

func publicText(key ssh.PublicKey) string { return string(ssh.MarshalAuthorizedKey(key)) }

const authority = 99

// certify signs by hand, since SignCert refuses a certificate that names nobody.
func certify(key ssh.PublicKey, kind uint32, until uint64, names ...string) *ssh.Certificate {
	c := &ssh.Certificate{Key: key, CertType: kind, ValidBefore: until, ValidPrincipals: names, SignatureKey: signer(authority).PublicKey()}
	unsigned := c.Marshal()
	c.Signature, _ = signer(authority).Sign(rand.Reader, unsigned[:len(unsigned)-4])
	return c
}

// logIn writes files to the server's SSH folder, with {dir} and {port} filled in.
func logIn(t *testing.T, configure func(*ssh.ServerConfig), login string, files testfile.Tree) (dir string, err error) {
	server := sftptest.Gateway{Configure: configure}.Start(t, t.TempDir())
	_, port, _ := net.SplitHostPort(server.Addr)
	fill := strings.NewReplacer("{dir}", filepath.ToSlash(server.Dir), "{port}", port, "{hashed}", knownhosts.HashHostname("[127.0.0.1]:"+port))
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(server.Dir, name), []byte(fill.Replace(content)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	_, err = newClient(t, sftp.Config{Dir: server.Dir}).Stat(t.Context(), "sftp://"+login+"@"+server.Addr+"/~/")
	return server.Dir, err
}

// expect wants success if problem is empty, and otherwise that text and kind.
func expect(t *testing.T, err, kind error, problem string) {
	t.Helper()
	if problem == "" && err != nil || problem != "" && (!errors.Is(err, kind) || !strings.Contains(err.Error(), problem)) {
		t.Errorf("got %v, want %q", err, problem)
	}
}

func TestPasswordIsSentOnce(t *testing.T) {
	t.Setenv("SSH_AUTH_SOCK", "")
	for name, c := range map[string]struct {
		prompts          []string
		plain            bool
		password, config string
		problem          string
		sent             int32
	}{
		"prompted":                 {prompts: []string{"Passwort:"}, password: "secret", sent: 1},
		"asked for the user too":   {prompts: []string{"User:", "Password:"}, password: "secret", sent: 1},
		"wrong, with both ways":    {prompts: []string{"Password:"}, plain: true, password: "wrong", problem: "refused the login", sent: 1},
		"wrong, plain first":       {prompts: []string{"Password:"}, plain: true, password: "wrong", config: "PreferredAuthentications password,keyboard-interactive", problem: "refused the login", sent: 1},
		"wrong, and asked again":   {prompts: []string{"Password:", "Password:"}, password: "wrong", problem: "refused the login", sent: 1},
		"a second factor":          {prompts: []string{"Password:", "Verification code:"}, password: "secret", problem: "Verification code", sent: 1},
		"prompts are for codes":    {prompts: []string{"Verification code:"}, plain: true, password: "secret", sent: 1},
		"prompts that never come":  {plain: true, password: "secret", sent: 1},
		"no prompts, and no other": {password: "secret", problem: "refused the login"},
		"forbidden by the config":  {plain: true, password: "secret", config: "PasswordAuthentication no", problem: "refused the login"},
	} {
		t.Run(name, func(t *testing.T) {
			var sent atomic.Int32
			checkPassword := func(password string) error {
				sent.Add(1)
				return map[bool]error{false: errors.New("wrong")}[password == "secret"]
			}
			_, err := logIn(t, func(server *ssh.ServerConfig) {
				server.PasswordCallback = nil
				if c.plain {
					server.PasswordCallback = func(_ ssh.ConnMetadata, password []byte) (*ssh.Permissions, error) {
						return nil, checkPassword(string(password))
					}
				}
				server.KeyboardInteractiveCallback = func(_ ssh.ConnMetadata, ask ssh.KeyboardInteractiveChallenge) (*ssh.Permissions, error) {
					result := errors.New("nothing was asked")
					for _, prompt := range c.prompts {
						answers, err := ask("", "", []string{prompt}, []bool{prompt == "User:"})
						if err != nil {
							return nil, err
						}
						if answers[0] != "ann" && answers[0] != "" {
							result = checkPassword(answers[0])
						}
					}
					return nil, result
				}
			}, "ann:"+c.password, testfile.Tree{"config": c.config})
			expect(t, err, schemes.ErrLogin, c.problem)
			if sent.Load() != c.sent {
				t.Errorf("the password was sent %d times", sent.Load())
			}
		})
	}
}

func TestServerThatHangsUpAtAWrongPassword(t *testing.T) {
	var sent atomic.Int32
	var server atomic.Pointer[sftptest.Server]
	server.Store(sftptest.Gateway{Configure: func(config *ssh.ServerConfig) {
		config.PasswordCallback = func(ssh.ConnMetadata, []byte) (*ssh.Permissions, error) {
			sent.Add(1)
			server.Load().DropSessions()
			return nil, errors.New("wrong")
		}
	}}.Start(t, t.TempDir()))
	_, err := newClient(t, sftp.Config{Dir: server.Load().Dir, NoAgent: true}).Stat(t.Context(), "sftp://ann:wrong@"+server.Load().Addr+"/")
	if !errors.Is(err, schemes.ErrLogin) || sent.Load() != 2 {
		t.Errorf("got %v, after %d tries", err, sent.Load())
	}
}

func TestKeysAndCertificates(t *testing.T) {
	plain, _ := ssh.MarshalPrivateKey(seeded(1), "")
	locked, _ := ssh.MarshalPrivateKeyWithPassphrase(seeded(1), "", []byte("phrase"))
	certificate := certify(signer(1).PublicKey(), ssh.UserCert, ssh.CertTimeInfinity, "ann")
	var held []agent.AddedKey
	for seed := range byte(8) {
		held = append(held, agent.AddedKey{PrivateKey: seeded(seed + 2)})
	}
	full := startAgent(t, append(held, agent.AddedKey{PrivateKey: seeded(1)})...)
	certified := startAgent(t, append(held, agent.AddedKey{PrivateKey: seeded(1), Certificate: certificate})...)
	t.Setenv("SSH_AUTH_SOCK", full)
	t.Setenv("SMALL", startAgent(t, agent.AddedKey{PrivateKey: seeded(1)}))
	for name, c := range map[string]struct {
		config, problem  string
		needsCertificate bool
	}{
		"too many keys":              {problem: "IdentityFile"},
		"the public half":            {config: "IdentityFile {dir}/public.pub\nIdentitiesOnly yes"},
		"only the public half":       {config: "IdentityFile {dir}/public"},
		"a locked key":               {config: "IdentityFile {dir}/locked\nIdentitiesOnly yes"},
		"no agent for it":            {config: "IdentityFile {dir}/locked\nIdentityAgent none", problem: "ssh-add"},
		"another agent":              {config: "IdentityAgent $SMALL"},
		"its other keys are not had": {config: "IdentityAgent ${SMALL}\nIdentitiesOnly yes", problem: "refused the login"},
		"a forbidden algorithm":      {config: "IdentityFile {dir}/key\nPubkeyAcceptedKeyTypes -ssh-ed25519", problem: "refused the login"},
		"no certificate":             {config: "IdentityFile {dir}/key", needsCertificate: true, problem: "refused the login"},
		"a certificate beside":       {config: "IdentityFile {dir}/signed", needsCertificate: true},
		"CertificateFile":            {config: "IdentityFile {dir}/key\nCertificateFile {dir}/signed-cert.pub", needsCertificate: true},
		"one for the agent's key":    {config: "CertificateFile {dir}/signed-cert.pub\nIdentitiesOnly yes", needsCertificate: true},
		"one in the agent":           {config: "IdentityFile {dir}/locked\nIdentitiesOnly yes\nIdentityAgent " + filepath.ToSlash(certified), needsCertificate: true},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := logIn(t, func(server *ssh.ServerConfig) {
				server.MaxAuthTries = 3
				if c.needsCertificate {
					server.PublicKeyCallback = (&ssh.CertChecker{IsUserAuthority: func(ssh.PublicKey) bool { return true }}).Authenticate
				}
			}, "ann", testfile.Tree{
				"config": c.config, "public.pub": publicText(signer(1).PublicKey()), "locked": string(pem.EncodeToMemory(locked)),
				"signed": string(pem.EncodeToMemory(plain)), "signed-cert.pub": publicText(certificate),
			})
			expect(t, err, schemes.ErrLogin, c.problem)
		})
	}
}

func TestKnownHosts(t *testing.T) {
	key, other, ca := publicText(signer(0).PublicKey()), publicText(signer(7).PublicKey()), publicText(signer(authority).PublicKey())
	forHosts := func(until uint64, names ...string) *ssh.Certificate {
		return certify(signer(0).PublicKey(), ssh.HostCert, until, names...)
	}
	const own, ever = "[127.0.0.1]:{port} ", ssh.CertTimeInfinity
	forged := forHosts(ever, "elsewhere")
	forged.ValidPrincipals = nil
	for name, c := range map[string]struct {
		known, config, problem string
		certificate            *ssh.Certificate
	}{
		"odd lines":                {known: "x 1024 35 123\n" + own + "ssh-ed25519 AAAA\n@new x y z\n|1|\n" + strings.Repeat("x", 1<<17) + "\n " + own + strings.TrimSpace(key) + " a b c d\r\n"},
		"only odd lines":           {known: "x 1024 35 123", problem: "is not in"},
		"hashed":                   {known: "{hashed} " + key},
		"a wildcard":               {known: "x,*127.0.0.?* " + key},
		"negated":                  {known: "*,!*127.* " + key, problem: "is not in"},
		"without the port":         {known: "127.0.0.1 " + key},
		"another port's key":       {known: "127.0.0.1 " + key + own + other, problem: "has changed"},
		"old and new":              {known: own + other + own + key},
		"an alias":                 {known: "box " + key, config: "HostKeyAlias Box"},
		"a system file is closed":  {known: own + key, config: "GlobalKnownHostsFile {dir}"},
		"a path through a file":    {known: own + key, config: "UserKnownHostsFile {dir}/config/x {dir}/known_hosts"},
		"revoked":                  {known: own + key + "@revoked * " + key, config: "StrictHostKeyChecking no", problem: "revoked"},
		"RevokedHostKeys":          {known: own + key, config: "RevokedHostKeys {dir}/revoked", problem: "revoked"},
		"changed under accept-new": {known: own + other, config: "StrictHostKeyChecking accept-new", problem: "has changed"},
		"an authority":             {known: "@cert-authority * " + ca, certificate: forHosts(ever, "127.0.0.1")},
		"for every host":           {known: "@cert-authority 127.0.0.1 " + ca, certificate: forHosts(ever)},
		"for a pattern":            {known: "@cert-authority * " + ca, certificate: forHosts(ever, "127.*")},
		"for another host":         {known: "@cert-authority * " + ca, certificate: forHosts(ever, "elsewhere"), problem: "not for"},
		"forged":                   {known: "@cert-authority * " + ca, certificate: forged, problem: "signature"},
		"expired":                  {known: "@cert-authority * " + ca, certificate: forHosts(1), problem: "expired"},
		"a user's certificate":     {known: "@cert-authority * " + ca, certificate: certify(signer(0).PublicKey(), ssh.UserCert, ever), problem: "a user's"},
		"a revoked authority":      {known: "@cert-authority * " + ca + "@revoked * " + ca, certificate: forHosts(ever), problem: "revoked"},
		"another host's authority": {known: "@cert-authority x " + ca, certificate: forHosts(ever), problem: "is not in"},
		"an unknown authority":     {known: "@cert-authority * " + other + own + key, certificate: forHosts(ever)},
		"an authority is no host":  {known: "@cert-authority * " + key, problem: "is not in"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := logIn(t, func(server *ssh.ServerConfig) {
				if c.certificate != nil {
					certified, _ := ssh.NewCertSigner(c.certificate, signer(0))
					server.AddHostKey(certified)
				}
			}, "ann:secret", testfile.Tree{"known_hosts": c.known, "config": c.config, "revoked": key})
			expect(t, err, fetch.ErrTLS, c.problem)
		})
	}
}

func TestBinaryRevocationList(t *testing.T) {
	if _, err := exec.LookPath("ssh-keygen"); err != nil {
		testenv.Missing(t, "ssh-keygen")
	}
	revoking := func(seed byte) testfile.Tree {
		dir := testfile.Tree{"key": publicText(signer(seed).PublicKey())}.Write(t, t.TempDir())
		if output, err := exec.Command("ssh-keygen", "-k", "-f", filepath.Join(dir, "list"), filepath.Join(dir, "key")).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return testfile.Tree{"list": testfile.Read(t, dir)["list"], "config": "RevokedHostKeys {dir}/list"}
	}
	own, other, damaged := revoking(0), revoking(7), revoking(7)
	damaged["list"] = damaged["list"][:20]
	for problem, files := range map[string]testfile.Tree{"is revoked": own, "": other, "binary list": damaged} {
		_, err := logIn(t, nil, "ann:secret", files)
		expect(t, err, fetch.ErrTLS, problem)
	}
	t.Setenv("PATH", "")
	_, err := logIn(t, nil, "ann:secret", other)
	expect(t, err, fetch.ErrTLS, "ssh-keygen")
}

func TestKeyOnRecordIsAskedFor(t *testing.T) {
	_, err := logIn(t, func(server *ssh.ServerConfig) {
		private, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		second, _ := ssh.NewSignerFromKey(private)
		server.AddHostKey(second)
	}, "ann:secret", nil)
	expect(t, err, nil, "")
}

func TestStrictHostKeyChecking(t *testing.T) {
	t.Setenv("SSH_AUTH_SOCK", "")
	dir, err := logIn(t, nil, "ann:secret", testfile.Tree{"known_hosts": "# no newline", "config": "StrictHostKeyChecking accept-new"})
	lines := strings.Split(testfile.Read(t, dir)["known_hosts"], "\n")
	if err != nil || len(lines) != 3 || !strings.HasPrefix(lines[1], "[127.0.0.1]:") {
		t.Errorf("got %q, %v", lines, err)
	}
	changed := testfile.Tree{"known_hosts": "* " + publicText(signer(7).PublicKey()), "config": "StrictHostKeyChecking no\n"}
	_, err = logIn(t, nil, "ann:secret", changed)
	expect(t, err, schemes.ErrLogin, "refused the login") // the password is withheld
	changed["config"] += "IdentityFile {dir}/key"
	_, err = logIn(t, nil, "ann:secret", changed)
	expect(t, err, nil, "")
}

func TestAlgorithms(t *testing.T) {
	cbc := ssh.Config{Ciphers: []string{"aes128-cbc"}}
	for i, c := range []struct {
		server          ssh.Config
		config, problem string
	}{
		{server: ssh.Config{KeyExchanges: []string{"diffie-hellman-group-exchange-sha256"}}},
		{server: ssh.Config{KeyExchanges: []string{"diffie-hellman-group14-sha1"}}},
		{server: ssh.Config{KeyExchanges: []string{"diffie-hellman-group1-sha1"}}, config: "KexAlgorithms ^diffie-hellman-group1-sha1"},
		{server: cbc, config: "Ciphers +aes128-cbc"},
		{server: cbc, problem: `"Ciphers +aes128-cbc"`},
		{server: ssh.Config{Ciphers: []string{"aes128-ctr"}}, config: "\nCiphers -*-ctr", problem: "config line 2"},
		{config: "KexAlgorithms sntrup761x25519-sha512", problem: "none that is supported"},
		{config: "KexAlgorithms diffie-hellman-group18-sha512", problem: "group14-sha1,diffie-hellman-group1-sha1"},
		{config: "HostKeyAlgorithms -ssh-ed25519", problem: "HostKeyAlgorithms"},
		{config: "MACs umac-128@openssh.com"},
		{config: "MACs umac-128@openssh.com\nCiphers aes128-ctr", problem: "MACs"},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			_, err := logIn(t, func(server *ssh.ServerConfig) { server.Config = c.server }, "ann:secret", testfile.Tree{"config": c.config})
			expect(t, err, fetch.ErrTLS, c.problem)
		})
	}
}
