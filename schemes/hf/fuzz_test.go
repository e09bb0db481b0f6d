package hf

import (
	"strings"
	"testing"

	"github.com/fetch/fetch/internal/base/digest"
	"github.com/fetch/fetch/internal/wire/store"
	"github.com/fetch/fetch/uri"
)

func FuzzParseName(f *testing.F) {
	for _, seed := range []string{"a/b", "a/b/b/", "datasets/a/b@refs/pr/1/c", "a/b@x%2Fy/c?d#e", "a/b/../c", "spaces/a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		u, err := uri.Parser{Literal: true}.Parse("hf://" + text)
		if err != nil {
			return
		}
		n, err := parseName("https://example.org", u)
		if err != nil {
			return
		}
		if key := strings.TrimSuffix(n.root+strings.Join(n.path, "/"), "/"); key != strings.TrimSuffix(store.KeyOf(u), "/") {
			t.Errorf("the parts of %s make %q", u, key)
		}
		if file := n.fileURL("c"); file.Origin() != n.hub.Origin() || file.HasQuery() || file.HasFragment() {
			t.Errorf("%s is asked for at %s", u, file)
		}
	})
}

func FuzzReadItems(f *testing.F) {
	f.Add(`[{"type":"file","path":"a","size":1,"oid":"9e26dfeeb6e641a33dae4961196235bdb965b21b","lfs":{"oid":"****"}},{"type":"directory","path":"d"}]`)
	f.Fuzz(func(t *testing.T, body string) {
		items, _ := readItems([]byte(body), "r/")
		for _, item := range items {
			if _, err := digest.Parse(item.Digest); err != nil || len(item.Key) <= len("r/") {
				t.Errorf("got %+v", item)
			}
		}
	})
}
