package fetch

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

// A rerun of a list gets no body, and must not keep to one file for each connection.
func TestAReplyWithoutABodyShowsThatTheHostMultiplexes(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Etag", `"1"`)
		http.ServeContent(w, r, "f.bin", time.Unix(1e9, 0), strings.NewReader("content"))
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	client, err := New(Config{Connections: 2, TLS: &tls.Config{RootCAs: roots}})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	_, err = client.Stat(t.Context(), server.URL+"/f.bin")
	if capacity := client.dispatcher.Hosts.Capacity(server.URL); err != nil || capacity <= 2 {
		t.Errorf("got %v, and room for %d files", err, capacity)
	}
}
