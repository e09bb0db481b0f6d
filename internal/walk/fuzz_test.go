package walk

import (
	"testing"

	"github.com/fetch/fetch/uri"
)

func FuzzGlob(f *testing.F) {
	for _, seed := range []string{"**/{a,b{1..3}}*.txt", "{008..011}/[a-z]", "{0..100..10}[1-10]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, glob string) {
		u, err := uri.Parse("ftp://example.org/" + glob)
		if err != nil {
			return
		}
		start, pattern, err := SplitGlob(u)
		if err != nil {
			return
		}
		pattern.step(pattern.step(pattern.add(nil, 0), "a"), "b1.txt")
		if start.Origin() != u.Origin() {
			t.Errorf("the walk starts at %s", start)
		}
	})
}
