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
	"strings"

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
