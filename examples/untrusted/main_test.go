//go:build long

package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/webtest"
)

func TestHasher(t *testing.T) {
	server, config := webtest.Start(t, webtest.Content([]byte("hello"), "")), config()
	// Every address leads to the test's own server.
	config.Dial = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
	}
	client, err := fetch.New(config)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	for url, want := range map[string]string{
		"http://8.8.8.8/": fmt.Sprintf("200 %x", sha256.Sum256([]byte("hello"))), server.URL: "400 ", "file:///": "400 ", "": "400 ",
	} {
		w := httptest.NewRecorder()
		hasher{client}.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/?url="+url, nil))
		if got := fmt.Sprint(w.Code, " ", w.Body); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s", url, got)
		}
	}
}
