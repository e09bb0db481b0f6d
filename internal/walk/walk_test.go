package walk

import (
	"context"
	"fmt"
	"io/fs"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/testkit/scripted"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// folders maps each path to its names, of which those of folders end in a slash.
// A listing takes a second. A folder named "self" is a link to the one that holds it.
type folders map[string]string

func (f folders) List(_ context.Context, u *uri.URL, _ bool) (*Page, error) {
	time.Sleep(time.Second)
	names, ok := f[strings.ReplaceAll(u.Path(), "self/", "")]
	if !ok {
		return nil, fs.ErrPermission
	}
	listing := new(schemes.Listing)
	for name := range strings.FieldsSeq(names) {
		entry := schemes.Info{Name: strings.TrimSuffix(name, "/"), URL: u.Join(strings.Split(name, "/")...)}
		if entry.Name != name {
			entry.Mode = fs.ModeDir
		}
		listing.Entries = append(listing.Entries, entry)
	}
	return &Page{Listing: listing, Found: u}, nil
}

func (folders) Stat(context.Context, *uri.URL) (schemes.Info, error) { return schemes.Info{}, nil }

func (folders) Traits(u *uri.URL) schemes.Traits {
	return schemes.Traits{IndexPages: strings.HasPrefix(u.Scheme(), "http")}
}

func (folders) Peek(_ context.Context, u *uri.URL, _ int64) ([]byte, schemes.Info, error) {
	return nil, schemes.Info{URL: u}, nil
}

// Sums lists "a" and "x/c", each by a checksum that starts with the length of the file's own path.
func (folders) Sums(_ context.Context, u *uri.URL) (*checksum.File, error) {
	sum := string(rune('0'+len(u.Segments()))) + strings.Repeat("0", 31)
	return checksum.ParseNamedFile(strings.NewReader(sum+"  a\n"+sum+"  x/c\n"), "")
}

// walk returns the entries' paths, with "!" after a failure and "@" after a loop.
func walk(t *testing.T, w *Walker, url string) string {
	start, pattern, err := SplitGlob(scripted.URL(url))
	if err != nil {
		t.Fatal(err)
	}
	w.Pattern, w.Parallel = pattern, 4
	if pattern == nil {
		w.Pattern = Children().Deep()
	}
	var paths []string
	for entry := range w.Walk(t.Context(), start) {
		path := strings.Join(entry.Path, "/")
		sums, _ := w.Checksums(t.Context(), entry)
		switch {
		case entry.Err != nil:
			path += "!"
		case entry.Again:
			path += "@"
		}
		for _, sum := range sums {
			path += "=" + sum.String()[len("md5:"):][:1]
		}
		paths = append(paths, path)
	}
	return strings.Join(paths, " ")
}

func TestWhatAWalkYields(t *testing.T) {
	library := folders{"/": "y/ b.PDF a x/", "/x/": "c deep/", "/x/deep/": "d.pdf", "/y/": "e"}
	for name, c := range map[string]struct {
		walker Walker
		path   string
		want   string
	}{
		"everything":           {Walker{Remote: library}, "", "a b.PDF x y x/c x/deep x/deep/d.pdf y/e"},
		"one level":            {Walker{Remote: library, Depth: 1}, "", "a b.PDF x y"},
		"a pattern":            {Walker{Remote: library}, "*/[c-e]", "x/c y/e"},
		"a pattern, any depth": {Walker{Remote: library}, "x/**/*.pdf", "deep/d.pdf"},
		"a filter":             {Walker{Remote: library, Filter: Filter{Include: []string{"*.pdf"}, Exclude: []string{"y"}}}, "", "b.PDF x x/deep x/deep/d.pdf"},
		"an unreadable folder": {Walker{Remote: folders{"/": "x/ y/", "/y/": "e"}}, "", "x y x! y/e"},
		"a loop":               {Walker{Remote: folders{"/": "a self/"}}, "", "a self self@"},
		"one name, nested":     {Walker{Remote: folders{"/": "d/", "/d/": "d/", "/d/d/": "d/", "/d/d/d/": "f"}}, "", "d d/d d/d/d d/d/d/f"},
		"the sums above":       {Walker{Remote: folders{"/": "S a x/", "/x/": "S a c"}, SumsName: "S"}, "", "S a=1 x x/S x/a=2 x/c=1"},
	} {
		synctest.Test(t, func(t *testing.T) {
			got := walk(t, &c.walker, "ftp://host/"+c.path)
			if got != c.want {
				t.Errorf("%s: got %s", name, got)
			}
		})
	}
}

func TestFoldersAreListedSeveralAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		walk(t, &Walker{Remote: folders{"/": "1/ 2/ 3/ 4/ 5/ 6/ 7/ 8/"}}, "ftp://host/")
		if time.Since(began) != 3*time.Second {
			t.Errorf("the top and two rounds of four took %s", time.Since(began))
		}
	})
}

func TestSubfoldersAreListedBeforeTheWalkReachesThem(t *testing.T) {
	tree := folders{"/": "1/ 2/ 3/ 4/"}
	for _, name := range []string{"/1/", "/2/", "/3/", "/4/"} {
		tree[name], tree[name+"a/"], tree[name+"a/b/"] = "a/", "b/", "f"
	}
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		got := walk(t, &Walker{Remote: tree}, "ftp://host/")
		if time.Since(began) != 4*time.Second {
			t.Errorf("four levels took %s", time.Since(began))
		}
		if want := "1 2 3 4 1/a 1/a/b 1/a/b/f 2/a 2/a/b 2/a/b/f 3/a 3/a/b 3/a/b/f 4/a 4/a/b 4/a/b/f"; got != want {
			t.Errorf("got %s", got)
		}
	})
}

// counted counts the listings of its folders.
type counted struct {
	folders
	listings atomic.Int32
}

func (c *counted) List(ctx context.Context, u *uri.URL, deep bool) (*Page, error) {
	c.listings.Add(1)
	return c.folders.List(ctx, u, deep)
}

func TestAWalkThatIsHeldUpListsLittleAhead(t *testing.T) {
	const subfolders, filesInEach, parallel = 200, 100, 4
	tree := &counted{folders: folders{}}
	for i := range subfolders {
		tree.folders["/"] += fmt.Sprint(i, "/ ")
		for j := range filesInEach {
			tree.folders[fmt.Sprint("/", i, "/")] += fmt.Sprint(i, "-", j, " ")
		}
	}
	synctest.Test(t, func(t *testing.T) {
		entries := 0
		for range (&Walker{Remote: tree, Pattern: Children().Deep(), Parallel: parallel}).Walk(t.Context(), scripted.URL("ftp://host/")) {
			if entries++; entries > 1 {
				continue
			}
			time.Sleep(time.Hour)
			if ahead := tree.listings.Load() - 1; ahead <= parallel || ahead > maxAhead/filesInEach+parallel {
				t.Errorf("%d folders were listed ahead", ahead)
			}
		}
		if entries != subfolders*(1+filesInEach) || tree.listings.Load() != 1+subfolders {
			t.Errorf("got %d entries from %d listings", entries, tree.listings.Load())
		}
	})
}
