package secure

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"testing"
	"time"
)

// selfSigned returns a certificate with that common name and those DNS names.
func selfSigned(t *testing.T, commonName string, names ...string) *x509.Certificate {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: commonName}, DNSNames: names, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	cert, _ := x509.ParseCertificate(der)
	return cert
}

func TestWhichCertificatesLegacyTLSAccepts(t *testing.T) {
	const host = "a.example"
	for name, c := range map[string]struct {
		cert                         *x509.Certificate
		untrusted, callerRefuses, ok bool
	}{
		"a DNS name":                       {cert: selfSigned(t, "other", host), ok: true},
		"a common name":                    {cert: selfSigned(t, host), ok: true},
		"another common name":              {cert: selfSigned(t, "b.example")},
		"a common name beside other names": {cert: selfSigned(t, host, "b.example")},
		"an unknown authority":             {cert: selfSigned(t, host), untrusted: true},
		"the caller's own check":           {cert: selfSigned(t, host), callerRefuses: true},
	} {
		base := &tls.Config{RootCAs: x509.NewCertPool()}
		if !c.untrusted {
			base.RootCAs.AddCert(c.cert)
		}
		if c.callerRefuses {
			base.VerifyConnection = func(tls.ConnectionState) error { return errors.New("refused") }
		}
		config := Settings{Base: base, Legacy: true}.Config(host)
		if err := config.VerifyConnection(tls.ConnectionState{PeerCertificates: []*x509.Certificate{c.cert}}); (err == nil) != c.ok {
			t.Errorf("%s: got %v", name, err)
		}
		if base.InsecureSkipVerify {
			t.Errorf("%s: the caller's configuration was changed", name)
		}
	}
}

func TestAServerNameDoesNotApplyToAProxy(t *testing.T) {
	s := Settings{Base: &tls.Config{ServerName: "chosen"}}
	if proxy, server := s.ProxyConfig("proxy").ServerName, s.Config("host").ServerName; proxy != "proxy" || server != "chosen" {
		t.Errorf("got %s and %s", proxy, server)
	}
}

func TestWhenLegacyTLSIsSuggested(t *testing.T) {
	for err, want := range map[error]bool{
		errors.New("remote error: tls: handshake failure"):          true,
		errors.New("remote error: tls: bad certificate"):            false,
		x509.HostnameError{Certificate: selfSigned(t, "a.example")}: true,
		x509.HostnameError{Certificate: selfSigned(t, "b.example")}: false,
	} {
		if got := legacyMayHelp(err, "a.example"); got != want {
			t.Errorf("%v: got %t", err, got)
		}
	}
}

func TestClientCertificatesHaveDistinctIdentities(t *testing.T) {
	with := func(der string) string {
		return Identity(&tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{[]byte(der)}}}})
	}
	first, again, other := with("a"), with("a"), with("b")
	if first != again || first == other {
		t.Errorf("got %s, %s and %s", first, again, other)
	}
	callback := &tls.Config{GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return nil, nil }}
	if one, two := Identity(callback), Identity(callback); one == two {
		t.Error("unknown certificates share an identity")
	}
}
