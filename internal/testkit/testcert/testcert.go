// Package testcert makes the self-signed certificate of local test servers.
package testcert

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"sync"
	"time"
)

// Cert is valid for localhost, 127.0.0.1, 127.1.0.2 (the benchmark's far
// address) and ::1, as a server, as a client and as its own authority.
type Cert struct {
	CertPEM, KeyPEM []byte
}

// Get returns the same certificate throughout a process.
var Get = sync.OnceValue(func() Cert {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "localhost"},
		DNSNames:              []string{"localhost"},
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1), net.IPv4(127, 1, 0, 2), net.IPv6loopback},
		NotBefore:             time.Unix(0, 0), // the first caller may have the clock of testing/synctest
		NotAfter:              time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC),
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	der := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	return Cert{
		CertPEM: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
		KeyPEM:  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))}),
	}
})

// Server returns a configuration that presents the certificate.
func (c Cert) Server() *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{must(tls.X509KeyPair(c.CertPEM, c.KeyPEM))}}
}

// Client returns a configuration that trusts the certificate and no other.
func (c Cert) Client() *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(c.CertPEM)
	return &tls.Config{RootCAs: roots}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
