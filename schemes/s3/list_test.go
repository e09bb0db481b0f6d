package s3_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/s3test"
	"github.com/fetch/fetch/internal/testkit/testfile"
)

func page(next string, keys ...string) string {
	text := "<ListBucketResult><KeyCount>1</KeyCount>" + next
	for _, key := range keys {
		text += "<Contents><Key>" + key + "</Key><Size>1</Size></Contents>"
	}
	return text + "</ListBucketResult>"
}

const truncated = "<IsTruncated>true</IsTruncated>"

func token(text string) string {
	return truncated + "<NextContinuationToken>" + text + "</NextContinuationToken>"
}

func TestPaging(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		// pages are by the token that asks for them.
		pages      map[string]string
		want, says string
	}{
		"empty pages":       {map[string]string{"": page(token("1")), "1": page(token("a=+/"), "d/a"), "a=+/": page(token("3")), "3": page("", "d/b")}, "a b", ""},
		"a repeated token":  {map[string]string{"": page(token("1"), "d/a"), "1": page(token("1"), "d/b")}, "a b", "the store repeated"},
		"a cycle of tokens": {map[string]string{"": page(token("1"), "d/a"), "1": page(token("2")), "2": page(token("1"))}, "a", "incomplete"},
		"no way on":         {map[string]string{"": page(truncated, "d/a")}, "a", "cut the listing short"},
		"a stranger's key":  {map[string]string{"": page("", "d/a", "e/b")}, "a", "outside the folder"},
		"half a page":       {map[string]string{"": page(token("1"), "d/a"), "1": page("", "d/b")[:70]}, "a", "no listing"},
		"a login page":      {map[string]string{"": "<html><body>Log in</body></html>"}, "", "no listing"},
		"no body":           {nil, "", "no listing"},
	} {
		t.Run(name, func(t *testing.T) {
			server, client := start(t, fetch.Config{})
			server.On(s3test.List, func(w http.ResponseWriter, r *s3test.Request) {
				_, _ = io.WriteString(w, c.pages[r.URL.Query().Get("continuation-token")])
			})
			entries, err := list(t, client, "s3://data/d/")
			var names []string
			for _, entry := range entries {
				names = append(names, entry.Name)
			}
			if !slices.Equal(names, strings.Fields(c.want)) {
				t.Errorf("got %q; want %q", names, c.want)
			}
			if c.says == "" {
				must(t, err)
			} else {
				wantError(t, err, nil, c.says)
			}
		})
	}
}

var tree = testfile.Tree{"a": "1", "b/c": "2", "b/d/e": "3", "b/d/f": "4", "g": "5"}

func startTree(t *testing.T) (*s3test.Server, *fetch.Client) {
	server := s3test.Start(t, s3test.Config{})
	server.Load(tree)
	return server, newClient(t, configFor(server), fetch.Config{})
}

func TestABrokenPageIsAskedForAgainAlone(t *testing.T) {
	t.Parallel()
	server, client := startTree(t)
	server.On(s3test.List, func(w http.ResponseWriter, r *s3test.Request) {
		whole := httptest.NewRecorder()
		server.Serve(whole, r)
		if r.Try == 2 {
			w.Header().Set("Content-Length", "100000")
		}
		_, _ = whole.Body.WriteTo(w)
	})
	if entries, err := list(t, client, "s3://data/"); err != nil || len(entries) != 3 {
		t.Errorf("got %v and %v", entries, err)
	}
	wantRequests(t, server, s3test.List, 3)
}

func TestATreeIsOneFlatListingAndStartsWithItsFirstPage(t *testing.T) {
	t.Parallel()
	server, client := startTree(t)
	started, announce := make(chan struct{}), new(sync.Once)
	server.Intercept(func(w http.ResponseWriter, r *s3test.Request) {
		if r.Op == s3test.Get {
			announce.Do(func() { close(started) })
		}
		if r.URL.Query().Has("continuation-token") {
			select {
			case <-started:
			case <-r.Context().Done():
			}
		}
		server.Serve(w, r)
	})
	dir := t.TempDir()
	for result := range client.Mirror(t.Context(), "s3://data/", dir) {
		must(t, result.Err)
	}
	tree.Check(t, dir)
	wantRequests(t, server, s3test.List, 3)
	wantRequests(t, server, s3test.Get, len(tree))
	wantRequests(t, server, s3test.Head, 0)
}
