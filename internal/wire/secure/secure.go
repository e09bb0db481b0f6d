// Package secure sets up TLS for the built-in handlers, and says why it failed.
//
// It assumes that the client's configuration is not changed once it is in use.
package secure

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
)

// Settings are a client's rules for TLS.
type Settings struct {
	Base *tls.Config
	// Legacy is as [schemes.Env.LegacyTLS].
	Legacy bool
}

// Of returns the TLS settings in env.
func Of(env *schemes.Env) Settings { return Settings{Base: env.TLS, Legacy: env.LegacyTLS} }

// Config returns a new configuration for connections to host. It offers no application protocol.
func (s Settings) Config(host string) *tls.Config {
	config := s.Base.Clone()
	config.NextProtos = nil
	config.ServerName = cmp.Or(config.ServerName, host)
	// Apache and IIS renegotiate to ask for a certificate. crypto/tls refuses a
	// change of the server's identity meanwhile.
	config.Renegotiation = cmp.Or(config.Renegotiation, tls.RenegotiateFreelyAsClient)
	if s.Legacy {
		allowLegacy(config)
	}
	return config
}

// ProxyConfig is Config for a proxy, to which a server name in the base does not apply.
func (s Settings) ProxyConfig(host string) *tls.Config {
	s.Base = s.Base.Clone()
	s.Base.ServerName = ""
	return s.Config(host)
}

// Handshake secures conn by a configuration from [Settings.Config].
func (s Settings) Handshake(ctx context.Context, conn net.Conn, config *tls.Config) (*tls.Conn, error) {
	secured := tls.Client(conn, config)
	err := secured.HandshakeContext(ctx)
	if isTLSFailure := err != nil && ctx.Err() == nil && !fault.IsNetwork(err); !isTLSFailure {
		return secured, err
	}
	if !s.Legacy && legacyMayHelp(err, config.ServerName) {
		err = fault.Mark(fault.LegacyTLS, err)
	}
	return secured, fault.Mark(schemes.ErrTLS, explainChain(err))
}

// explainChain names the certificate that a server left out. Browsers fetch it by
// themselves, so the server's owner may never have noticed.
func explainChain(err error) error {
	failure, failed := errors.AsType[*tls.CertificateVerificationError](err)
	_, unknown := errors.AsType[x509.UnknownAuthorityError](err)
	if !failed || !unknown {
		return err
	}
	last := failure.UnverifiedCertificates[len(failure.UnverifiedCertificates)-1]
	if bytes.Equal(last.RawIssuer, last.RawSubject) {
		return err
	}
	issuer := cmp.Or(last.Issuer.CommonName, strings.Join(last.Issuer.Organization, " "))
	return fmt.Errorf("%w: the server's chain stops short of %.100q, which is a missing intermediate certificate or a private authority", err, issuer)
}

// Identity returns a text that identifies config's client certificates, or "" if it has
// none. Those from a callback are unknown, so the text is then a new one each time.
func Identity(config *tls.Config) string {
	if config.GetClientCertificate != nil {
		return rand.Text()
	}
	var text []byte
	for _, chain := range config.Certificates {
		if len(chain.Certificate) > 0 {
			text = fmt.Appendf(text, "%x", sha256.Sum256(chain.Certificate[0]))
		}
	}
	return string(text)
}

// rsaExchange has no forward secrecy, so crypto/tls offers it only on request.
var rsaExchange = []uint16{
	tls.TLS_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_RSA_WITH_AES_256_GCM_SHA384,
	tls.TLS_RSA_WITH_AES_128_CBC_SHA256, tls.TLS_RSA_WITH_AES_128_CBC_SHA, tls.TLS_RSA_WITH_AES_256_CBC_SHA,
}

// allowLegacy widens what config offers. A modern server still chooses as before.
func allowLegacy(config *tls.Config) {
	config.MinVersion = cmp.Or(config.MinVersion, tls.VersionTLS10)
	suites := config.CipherSuites
	if suites == nil {
		for _, suite := range tls.CipherSuites() {
			suites = append(suites, suite.ID)
		}
	}
	config.CipherSuites = slices.Concat(suites, rsaExchange)
	if !config.InsecureSkipVerify {
		verifyByCommonName(config)
	}
}

// verifyByCommonName replaces the check of crypto/tls, which has no switch for this.
func verifyByCommonName(config *tls.Config) {
	strict := config.Clone()
	config.InsecureSkipVerify = true
	config.VerifyPeerCertificate = nil
	config.VerifyConnection = func(state tls.ConnectionState) (err error) {
		state.VerifiedChains, err = verify(strict, state.PeerCertificates)
		if err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		return callersChecks(strict, state)
	}
}

func verify(config *tls.Config, sent []*x509.Certificate) ([][]*x509.Certificate, error) {
	options := x509.VerifyOptions{Roots: config.RootCAs, Intermediates: x509.NewCertPool(), CurrentTime: time.Now()}
	if config.Time != nil {
		options.CurrentTime = config.Time()
	}
	for _, cert := range sent[1:] {
		options.Intermediates.AddCert(cert)
	}
	chains, err := sent[0].Verify(options)
	if err != nil {
		return nil, err
	}
	// Verify applied the authorities' name constraints to the other names, but not to the common name.
	if !slices.ContainsFunc(chains[0], limitsNames) && commonNameFits(sent[0], config.ServerName) {
		return chains, nil
	}
	return chains, sent[0].VerifyHostname(config.ServerName)
}

func limitsNames(ca *x509.Certificate) bool {
	return len(ca.PermittedDNSDomains)+len(ca.ExcludedDNSDomains)+len(ca.PermittedIPRanges)+len(ca.ExcludedIPRanges) > 0
}

// commonNameFits reports a certificate that names host in its CN, and no host elsewhere.
func commonNameFits(leaf *x509.Certificate, host string) bool {
	named := x509.Certificate{DNSNames: []string{leaf.Subject.CommonName}}
	if address := net.ParseIP(leaf.Subject.CommonName); address != nil {
		named.IPAddresses = []net.IP{address}
	}
	return len(leaf.DNSNames)+len(leaf.IPAddresses) == 0 && named.VerifyHostname(host) == nil
}

// callersChecks runs the verification callbacks of the caller's configuration, with the verified chains.
func callersChecks(config *tls.Config, state tls.ConnectionState) error {
	if config.VerifyPeerCertificate != nil {
		var raw [][]byte
		for _, cert := range state.PeerCertificates {
			raw = append(raw, cert.Raw)
		}
		if err := config.VerifyPeerCertificate(raw, state.VerifiedChains); err != nil {
			return err
		}
	}
	if config.VerifyConnection != nil {
		return config.VerifyConnection(state)
	}
	return nil
}

// legacyMayHelp reports whether a handshake with host may have failed because the
// server is old. crypto/tls distinguishes its alerts only by their text.
func legacyMayHelp(err error, host string) bool {
	if mismatch, ok := errors.AsType[x509.HostnameError](err); ok {
		return commonNameFits(mismatch.Certificate, host)
	}
	signs := []string{"handshake failure", "insufficient security", "protocol version"}
	return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(err.Error(), sign) })
}
