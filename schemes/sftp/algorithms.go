package sftp

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/fetch/fetch/schemes"
)

// family is one kind of algorithm.
type family struct {
	keyword string
	// sound ones are offered first. Then come the dated ones, which curl still
	// takes and old servers need. Weak ones are offered only if the config says so.
	sound, dated, weak []string
}

var (
	sound, weak = ssh.SupportedAlgorithms(), ssh.InsecureAlgorithms()

	keyExchanges = family{
		keyword: "KexAlgorithms",
		sound:   slices.Insert(sound.KeyExchanges, 2, "curve25519-sha256@libssh.org"),
		dated:   []string{ssh.InsecureKeyExchangeDH14SHA1},
		weak:    slices.DeleteFunc(weak.KeyExchanges, func(name string) bool { return name == ssh.InsecureKeyExchangeDH14SHA1 }),
	}
	ciphers  = family{keyword: "Ciphers", sound: sound.Ciphers, weak: weak.Ciphers}
	macs     = family{keyword: "MACs", sound: sound.MACs, dated: weak.MACs}
	hostKeys = family{keyword: "HostKeyAlgorithms", sound: sound.HostKeys, dated: weak.HostKeys}
	userKeys = family{keyword: "PubkeyAcceptedAlgorithms", sound: withCertified(sound.PublicKeyAuths), dated: withCertified(weak.PublicKeyAuths)}
)

func (f family) available() []string { return slices.Concat(f.sound, f.dated, f.weak) }

func (d destination) allowed(f family) []string {
	return d.Algorithms(f.keyword, slices.Concat(f.sound, f.dated), f.available())
}

// offer refuses an empty list, which package ssh would fill with its defaults.
func (d destination) offer(f family) ([]string, error) {
	allowed := d.allowed(f)
	if len(allowed) == 0 {
		return nil, untrusted("%s, in %s, allows none that is supported: %s", f.keyword, d.Origin(f.keyword), strings.Join(f.available(), ","))
	}
	return allowed, nil
}

func (d destination) transport() (config ssh.Config, err error) {
	config.KeyExchanges, err = d.offer(keyExchanges)
	if err != nil {
		return config, err
	}
	config.Ciphers, err = d.offer(ciphers)
	if err != nil {
		return config, err
	}
	config.MACs = d.allowed(macs)
	if len(config.MACs) > 0 {
		return config, nil
	}
	// These ciphers need no MAC.
	config.Ciphers = slices.DeleteFunc(config.Ciphers, func(name string) bool {
		return !strings.Contains(name, "-gcm@") && name != ssh.CipherChaCha20Poly1305
	})
	if len(config.Ciphers) == 0 {
		_, err = d.offer(macs)
	}
	return config, err
}

// explainMismatch says which line of the config, if any, would reach the server.
func (d destination) explainMismatch(mismatch *ssh.AlgorithmNegotiationError) error {
	theirs := slices.DeleteFunc(slices.Clone(mismatch.RequestedAlgorithms), func(name string) bool {
		return strings.HasPrefix(name, "kex-strict-") || strings.HasPrefix(name, "ext-info-")
	})
	fact := fmt.Sprintf("no common algorithm for %s: the server has only %.400q", mismatch.What, strings.Join(theirs, ","))
	for _, f := range []family{keyExchanges, ciphers, macs, hostKeys} {
		at := slices.IndexFunc(theirs, func(name string) bool { return slices.Contains(f.available(), name) })
		switch origin := d.Origin(f.keyword); {
		case at < 0:
		case origin != "":
			return untrusted("%s, which %s in %s does not allow", fact, f.keyword, origin)
		default:
			return untrusted(`%s; to allow that, put "%s +%s" in the SSH config`, fact, f.keyword, theirs[at])
		}
	}
	return untrusted("%s, which is not supported", fact)
}

// certified returns the name that a signature algorithm has in a certificate.
func certified(algorithm string) string {
	return strings.TrimSuffix(algorithm, "@openssh.com") + "-cert-v01@openssh.com"
}

func withCertified(algorithms []string) []string {
	all := slices.Clone(algorithms)
	for _, algorithm := range algorithms {
		all = append(all, certified(algorithm))
	}
	return all
}

// signatures returns the algorithms by which a type of key can sign.
func signatures(keyType string) []string {
	if keyType == ssh.KeyAlgoRSA {
		return []string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSA}
	}
	return []string{keyType}
}

func untrusted(format string, args ...any) error {
	return &schemes.StatusError{Kind: schemes.ErrTLS, Message: fmt.Sprintf(format, args...)}
}
