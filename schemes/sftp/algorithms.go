package sftp

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/fetch/fetch/schemes"
)

// family is one kind of SSH algorithm, such as the ciphers, with its keyword in the config.
type family struct {
	keyword string
	// strong ones are offered first. Then come the legacy ones, which curl still
	// takes and old servers need. Weak ones are offered only if the config says so.
	strong, legacy, weak []string
}

var (
	strong, weak = ssh.SupportedAlgorithms(), ssh.InsecureAlgorithms()

	keyExchanges = family{
		keyword: "KexAlgorithms",
		strong:  slices.Insert(strong.KeyExchanges, 2, "curve25519-sha256@libssh.org"),
		legacy:  []string{ssh.InsecureKeyExchangeDH14SHA1},
		weak:    slices.DeleteFunc(weak.KeyExchanges, func(name string) bool { return name == ssh.InsecureKeyExchangeDH14SHA1 }),
	}
	ciphers  = family{keyword: "Ciphers", strong: strong.Ciphers, weak: weak.Ciphers}
	macs     = family{keyword: "MACs", strong: strong.MACs, legacy: weak.MACs}
	hostKeys = family{keyword: "HostKeyAlgorithms", strong: strong.HostKeys, legacy: weak.HostKeys}
	userKeys = family{keyword: "PubkeyAcceptedAlgorithms", strong: withCertified(strong.PublicKeyAuths), legacy: withCertified(weak.PublicKeyAuths)}
)

func (f family) available() []string { return slices.Concat(f.strong, f.legacy, f.weak) }

// allowed returns the algorithms of a family that the config allows, in order.
func (d destination) allowed(f family) []string {
	return d.Algorithms(f.keyword, slices.Concat(f.strong, f.legacy), f.available())
}

// offer is allowed, but fails if there is none. Package ssh would replace an empty list by its defaults.
func (d destination) offer(f family) ([]string, error) {
	allowed := d.allowed(f)
	if len(allowed) == 0 {
		return nil, untrusted("%s, in %s, allows none that is supported: %s", f.keyword, d.Origin(f.keyword), strings.Join(f.available(), ","))
	}
	return allowed, nil
}

// transport returns the key exchanges, ciphers and MACs to offer.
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

// explainMismatch returns the error for a server with no algorithm in common. It says which line of the config, if
// any, would allow one.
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

// withCertified returns the algorithms, followed by their forms for certificates.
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

// untrusted returns the error for a server whose identity or encryption is not acceptable.
func untrusted(format string, args ...any) error {
	return &schemes.StatusError{Kind: schemes.ErrTLS, Message: fmt.Sprintf(format, args...)}
}

// Algorithms returns those of the available algorithms that a keyword allows, in
// its order. Its list replaces the defaults, unless it starts with "+" to follow
// them, "^" to precede them, or "-" to be taken out of them.
func (s *settings) Algorithms(keyword string, defaults, available []string) (allowed []string) {
	for _, pattern := range applyList(defaults, s.Value(keyword)) {
		for _, name := range available {
			if matchesWildcard(pattern, name) && !slices.Contains(allowed, name) {
				allowed = append(allowed, name)
			}
		}
	}
	return allowed
}

// applyList returns the patterns that result from applying a keyword's list to the defaults.
func applyList(defaults []string, list string) []string {
	if list == "" {
		return defaults
	}
	patterns := strings.Split(strings.TrimLeft(list, "+^-"), ",")
	switch list[0] {
	case '+':
		return slices.Concat(defaults, patterns)
	case '^':
		return slices.Concat(patterns, defaults)
	case '-':
		return slices.DeleteFunc(slices.Clone(defaults), func(name string) bool { return matches(patterns, name) })
	}
	return patterns
}
