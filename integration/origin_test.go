package integration

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/bucket"
	"github.com/fetch/fetch/internal/testkit/testcert"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
	"github.com/fetch/fetch/schemes"
)

func TestAnOriginsTLSServesEveryCallThereAndNoOther(t *testing.T) {
	dir := testfile.Tree{"a": "a"}.Write(t, t.TempDir())
	trusted, other := webtest.StartTLS(t, webtest.DAV(dir)), webtest.StartTLS(t, webtest.DAV(dir))
	client, err := fetch.New(fetch.Config{Origins: map[string]fetch.OriginConfig{trusted.URL: {TLS: testcert.Get().Client()}}})
	must(t, err)
	defer client.Close()
	wantContent(t, client, trusted.URL+"/a", []byte("a"))
	_, err = client.Upload(t.Context(), trusted.URL+"/b", strings.NewReader("b"))
	must(t, errors.Join(err, client.Remove(t.Context(), trusted.URL+"/a")))
	_, err = client.Stat(t.Context(), other.URL+"/b")
	wantError(t, err, fetch.ErrTLS)
}

func TestAnOriginHasItsOwnBudget(t *testing.T) {
	for host, want := range map[string]int{"few": 2, "many": 20, "usual": 5} {
		synctest.Test(t, func(t *testing.T) {
			var load concurrency
			store := &bucket.Bucket{Before: func(string, *schemes.Request) error {
				load.request()
				return nil
			}}
			for i := range 100 {
				store.Put(fmt.Sprint(i), bucket.Object{Data: []byte("x")})
			}
			registry := fetch.NewRegistry()
			must(t, registry.Register("store", store.New))
			origins := map[string]fetch.OriginConfig{"store://few": {Connections: 2}, "store://many": {Connections: 20}}
			client := newClient(t, fetch.Config{Registry: registry, Connections: 5, Origins: origins})
			if _, err := tally(client.Mirror(t.Context(), "store://"+host+"/", t.TempDir())); err != nil || load.most != want {
				t.Errorf("%s: %d at once, want %d (%v)", host, load.most, want, err)
			}
		})
	}
}

func TestOriginsThatAreRefused(t *testing.T) {
	for name, origins := range map[string]map[string]fetch.OriginConfig{
		"a path":         {"https://example.org/a": {}},
		"twice":          {"https://example.org": {}, "HTTPS://example.org:443/": {}},
		"a bad field":    {"https://example.org": {Header: http.Header{"A": {"\n"}}}},
		"a bad proxy":    {"https://example.org": {Proxy: "gopher://a"}},
		"a home's proxy": {"": {Proxy: "direct"}},
	} {
		if _, err := fetch.New(fetch.Config{Origins: origins}); !errors.Is(err, fs.ErrInvalid) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
