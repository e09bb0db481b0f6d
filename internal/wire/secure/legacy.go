package secure

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"slices"
	"strings"
	"time"
)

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
