package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/webtest"
)

func TestUntrustedCookiesLastForOneCall(t *testing.T) {
	url := webtest.Start(t, routes(map[string]http.HandlerFunc{
		"/enter": reply(http.StatusFound, nil, "Set-Cookie", "won=1", "Location", "/show"),
		"/show":  func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header.Get("Cookie")) },
	})).URL
	policy := fetch.Untrusted()
	policy.PublicOnly = false
	client := newClient(t, fetch.Config{Policy: policy})
	for _, options := range [][]fetch.Option{nil, {fetch.WithCredential("guest", "guest")}} {
		wantContent(t, client, url+"/enter", []byte("won=1"), options...)
		wantContent(t, client, url+"/show", nil, options...)
	}

	jar, err := fetch.ReadCookies(strings.NewReader("127.0.0.1 FALSE / FALSE 0 given 1"))
	must(t, err)
	client = newClient(t, fetch.Config{Policy: policy, Jar: jar})
	wantContent(t, client, url+"/enter", []byte("won=1; given=1"))
	wantContent(t, client, url+"/show", []byte("given=1"))
}
