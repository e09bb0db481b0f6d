package sftp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// keyring gathers the keys to offer to one server. Their order matters, since a
// server allows only a few tries: those that are named come before the agent's others.
type keyring struct {
	fromAgent    []ssh.Signer
	certificates []*ssh.Certificate
	keys         []ssh.Signer
	// advice tells the user about a key that could not be used.
	advice string
}

// keys returns the keys to offer to d. The agent's keys work until ctx ends.
func (p *pool) keys(ctx context.Context, d destination) (keys []ssh.Signer, advice string, err error) {
	files, filesErr := d.pathsOr(d.All("IdentityFile"), d.dir, "id_ed25519", "id_ecdsa", "id_rsa", "id_ed25519_sk", "id_ecdsa_sk")
	certificates, certificatesErr := d.paths(d.All("CertificateFile"))
	socket, socketErr := d.agentSocket()
	if err := cmp.Or(filesErr, certificatesErr, socketErr); err != nil {
		return nil, "", err
	}
	var r keyring
	if p.env.NoAmbientCredentials {
		files, socket = nil, ""
	}
	if !p.config.NoAgent {
		r.fromAgent = agentKeys(ctx, socket)
	}
	for _, file := range certificates {
		r.addCertificate(file)
	}
	if key := p.given.user; key != nil {
		r.addCertified(key)
		r.add(key)
	}
	for _, file := range p.config.KeyFiles {
		r.advise(file, r.addFile(file))
	}
	for _, file := range files {
		if err := r.addFile(file); !errors.Is(err, fs.ErrNotExist) {
			r.advise(file, err)
		}
	}
	for _, key := range r.fromAgent {
		r.addCertified(key)
	}
	if !d.Is("IdentitiesOnly", "yes") {
		r.add(r.fromAgent...)
	}
	return restrict(r.keys, d.allowed(userKeys)), r.advice, nil
}

// agentSocket returns the path of the agent's socket or named pipe, or "" if there is none.
func (d destination) agentSocket() (string, error) {
	switch name := cmp.Or(d.Value("IdentityAgent"), "SSH_AUTH_SOCK"); {
	case name == "none":
		return "", nil
	case name == "SSH_AUTH_SOCK", name == "$SSH_AUTH_SOCK":
		if socket, isSet := os.LookupEnv("SSH_AUTH_SOCK"); isSet {
			return socket, nil
		}
		return defaultAgent, nil
	case name[0] == '$' && !strings.HasPrefix(name, "${"):
		return os.Getenv(name[1:]), nil
	default:
		socket, err := d.ExpandPath(name)
		return socket, configError(err)
	}
}

// agentKeys returns the keys that the agent holds. It returns none if the agent cannot be reached.
func agentKeys(ctx context.Context, socket string) []ssh.Signer {
	if socket == "" {
		return nil
	}
	conn, err := dialAgent(ctx, socket)
	if err != nil {
		return nil
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	keys, _ := agent.NewClient(conn).Signers()
	return keys
}

// advise records why a key file could not be used, if err is not nil.
func (r *keyring) advise(file string, err error) {
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		r.advice = file + " has a passphrase, so add it to the agent with ssh-add"
	} else if err != nil {
		r.advice = fmt.Sprintf("%s is no usable key: %v", file, err)
	}
}

// addCertificate remembers the certificate in a file, if it has one.
func (r *keyring) addCertificate(file string) {
	if certificate, ok := readPublicKey(file).(*ssh.Certificate); ok {
		r.certificates = append(r.certificates, certificate)
	}
}

// addFile adds a file's key, after its certificates. If the file has a passphrase, or is only the public half, the
// agent signs for it.
func (r *keyring) addFile(file string) error {
	r.addCertificate(file)
	r.addCertificate(strings.TrimSuffix(file, ".pub") + "-cert.pub")
	key, err := readPrivateKey(file)
	if err == nil {
		r.addCertified(key)
		r.add(key)
		r.addFromAgent(key.PublicKey())
		return nil
	}
	public := readPublicKey(file)
	isPublicHalf := public != nil
	if !isPublicHalf {
		public = readPublicKey(file + ".pub")
	}
	if locked, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok {
		public = cmp.Or(locked.PublicKey, public)
	}
	switch {
	case public != nil && r.addFromAgent(public):
		return nil
	case isPublicHalf:
		return errors.New("it is a public key, and the agent does not hold its private half")
	}
	return err
}

// addFromAgent adds the agent's copy of a key, and any certificates for it. It reports whether the agent has one.
func (r *keyring) addFromAgent(public ssh.PublicKey) (found bool) {
	for _, key := range r.fromAgent {
		if sameKey(plainKey(key.PublicKey()), plainKey(public)) {
			r.addCertified(key)
			r.add(key)
			found = true
		}
	}
	return found
}

// addCertified adds the certificates that are for key.
func (r *keyring) addCertified(key ssh.Signer) {
	for _, certificate := range r.certificates {
		if signer, err := ssh.NewCertSigner(certificate, key); err == nil {
			r.add(signer)
		}
	}
}

func (r *keyring) add(keys ...ssh.Signer) {
	for _, key := range keys {
		isSame := func(other ssh.Signer) bool { return sameKey(other.PublicKey(), key.PublicKey()) }
		if !slices.ContainsFunc(r.keys, isSame) {
			r.keys = append(r.keys, key)
		}
	}
}

// restrict limits each key to the allowed signature algorithms, and drops a key that is left with none.
func restrict(keys []ssh.Signer, allowed []string) (usable []ssh.Signer) {
	for _, key := range keys {
		plainType := plainKey(key.PublicKey()).Type()
		algorithms := slices.DeleteFunc(signatures(plainType), func(algorithm string) bool {
			if key.PublicKey().Type() != plainType {
				algorithm = certified(algorithm)
			}
			return !slices.Contains(allowed, algorithm)
		})
		signer, ok := key.(ssh.AlgorithmSigner)
		if !ok {
			continue
		}
		if restricted, err := ssh.NewSignerWithAlgorithms(signer, algorithms); err == nil {
			usable = append(usable, restricted)
		}
	}
	return usable
}

// plainKey takes a key out of its certificate, which an agent hands over unparsed.
func plainKey(key ssh.PublicKey) ssh.PublicKey {
	parsed, _ := ssh.ParsePublicKey(key.Marshal())
	if certificate, ok := parsed.(*ssh.Certificate); ok {
		return certificate.Key
	}
	return key
}

func readPrivateKey(file string) (ssh.Signer, error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	return ssh.ParsePrivateKey(content)
}

// readPublicKey returns the first public key in a file, or nil if it has none.
func readPublicKey(file string) ssh.PublicKey {
	keys, _ := readKeyList(file)
	return cmp.Or(keys...)
}
