package integration

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"io"
	"log"
	"net"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fetch/fetch"
)

var rsaKey = sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) })

// issue signs template by parent, or by itself if that is nil. All share one key.
func issue(t *testing.T, name string, template x509.Certificate, parent *x509.Certificate) *x509.Certificate {
	key, err := rsaKey()
	must(t, err)
	template.Subject, template.BasicConstraintsValid = pkix.Name{CommonName: name}, true
	template.NotAfter = time.Now().Add(time.Hour)
	if parent == nil {
		parent = &template
	}
	der, err := x509.CreateCertificate(rand.Reader, &template, parent, key.Public(), key)
	must(t, err)
	cert, err := x509.ParseCertificate(der)
	must(t, err)
	return cert
}

func TestOldServersNeedLegacyTLSAndAreStillVerified(t *testing.T) {
	const host = "127.0.0.1"
	authority, named := x509.Certificate{IsCA: true}, x509.Certificate{IPAddresses: []net.IP{net.ParseIP(host)}}
	root := issue(t, "Root", authority, nil)
	limited := issue(t, "Limited", x509.Certificate{IsCA: true, PermittedDNSDomains: []string{"example.org"}}, nil)
	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AddCert(root)
	trust.RootCAs.AddCert(limited)
	good := issue(t, "Good", named, root)
	for name, c := range map[string]struct {
		leaf   *x509.Certificate
		server *tls.Config
		// legacyFails is what the error says even with LegacyTLS, or empty.
		legacyFails string
	}{
		"RSA key exchange":       {good, &tls.Config{MaxVersion: tls.VersionTLS12, CipherSuites: []uint16{tls.TLS_RSA_WITH_AES_128_GCM_SHA256}}, ""},
		"TLS 1.0":                {good, &tls.Config{MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS10}, ""},
		"a name in the CN":       {issue(t, host, x509.Certificate{}, root), &tls.Config{}, ""},
		"another name there":     {issue(t, "127.0.0.2", x509.Certificate{}, root), &tls.Config{}, "certificate"},
		"a CN beside real names": {issue(t, host, x509.Certificate{DNSNames: []string{"example.org"}}, root), &tls.Config{}, "certificate"},
		"a limited authority":    {issue(t, host, x509.Certificate{}, limited), &tls.Config{}, "certificate"},
		"no authority":           {issue(t, host, x509.Certificate{}, nil), &tls.Config{}, "unknown authority"},
		"a short chain":          {issue(t, host, named, issue(t, "Middle", authority, root)), &tls.Config{}, `"Middle", which is a missing intermediate`},
	} {
		key, _ := rsaKey()
		server := httptest.NewUnstartedServer(v1)
		server.TLS, server.Config.ErrorLog = c.server, log.New(io.Discard, "", 0)
		server.TLS.Certificates = []tls.Certificate{{Certificate: [][]byte{c.leaf.Raw}, PrivateKey: key}}
		server.StartTLS()
		_, strict := readAll(t.Context(), newClient(t, fetch.Config{TLS: trust}), server.URL)
		_, legacy := readAll(t.Context(), newClient(t, fetch.Config{TLS: trust, LegacyTLS: true}), server.URL)
		server.Close()
		wantError(t, strict, fetch.ErrTLS)
		if (legacy == nil) != (c.legacyFails == "") || !strings.Contains(fmt.Sprint(legacy), c.legacyFails) {
			t.Errorf("%s: got %v", name, legacy)
		}
	}
}
