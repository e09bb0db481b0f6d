package walk

import (
	"context"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// graph is a server that marks no links. Its folders, of which "top" is the first,
// hold "name>folder" and "name=content".
type graph struct {
	folders  map[string]string
	listings atomic.Int32
}

func (g *graph) find(u *uri.URL) (found string) {
	found = "top"
	for name := range strings.SplitSeq(strings.Trim(u.Path(), "/"), "/") {
		for entry := range strings.FieldsSeq(g.folders[found]) {
			if strings.HasPrefix(entry, name+">") || strings.HasPrefix(entry, name+"=") {
				found = entry[len(name)+1:]
			}
		}
	}
	return found
}

func (g *graph) List(_ context.Context, u *uri.URL, _ bool) (*Page, error) {
	if g.listings.Add(1) > 50_000 {
		return nil, schemes.ErrTooLarge
	}
	listing := new(schemes.Listing)
	for entry := range strings.FieldsSeq(g.folders[g.find(u)]) {
		name, _, isFolder := strings.Cut(entry, ">")
		info := schemes.Info{Name: name, URL: u.Join(name, ""), Mode: fs.ModeDir}
		if !isFolder {
			name, _, _ = strings.Cut(entry, "=")
			info = schemes.Info{Name: name, URL: u.Join(name)}
		}
		listing.Entries = append(listing.Entries, info)
	}
	return &Page{Listing: listing, Found: u}, nil
}

func (*graph) Traits(u *uri.URL) schemes.Traits { return folders{}.Traits(u) }

func (g *graph) Peek(_ context.Context, u *uri.URL, _ int64) ([]byte, schemes.Info, error) {
	return []byte(g.find(u)), schemes.Info{URL: u}, nil
}

func (*graph) Stat(context.Context, *uri.URL) (schemes.Info, error) { return schemes.Info{}, nil }

func (*graph) Sums(context.Context, *uri.URL) (*checksum.File, error) { return nil, fs.ErrNotExist }

// clique has n folders, each with a file "f" and links to all the others.
func clique(n int) map[string]string {
	all := map[string]string{}
	for i := range n {
		all["top"] += fmt.Sprintf(" %d>%[1]d", i)
		all[fmt.Sprint(i)] = fmt.Sprintf("f=f%d", i)
		for j := range n {
			if j != i {
				all[fmt.Sprint(i)] += fmt.Sprintf(" to%d>%[1]d", j)
			}
		}
	}
	return all
}

func TestFoldersThatLinkToEachOtherAreWalkedOnce(t *testing.T) {
	type site = map[string]string
	const many = "0=0 1=0 2=0 3=0 4=0 5=0 6=0 7=0 8=0 9=0 "
	two := site{"top": "a>a b>b", "a": "f=1 tob>b", "b": "f=2 toa>a"}
	for name, c := range map[string]struct {
		site       site
		path, want string
		filter     Filter
	}{
		"two":           {site: two, want: "a/f b/f"},
		"six":           {site: clique(6), want: "0/f 1/f 2/f 3/f 4/f 5/f"},
		"a ring":        {site: site{"top": "a>a b>b c>c", "a": "f=1 next>b", "b": "f=2 next>c", "c": "f=3 next>a"}, want: "a/f b/f c/f"},
		"cousins":       {site: site{"top": "x>x y>y", "x": "a>a", "y": "b>b", "a": "f=1 tob>b", "b": "f=2 toa>a"}, want: "x/a/f y/b/f"},
		"from below":    {site: site{"top": "a>a b>b", "a": "f=1 s>s", "s": "tob>b", "b": "f=2 t>t", "t": "toa>a"}, want: "a/f b/f"},
		"lopsided":      {site: site{"top": "a>a b>b", "a": "f=1 tob>b", "b": "f=2 t>t", "t": "toa>a"}, want: "a/f b/f"},
		"with no files": {site: site{"top": "a>a b>b", "a": "d>d tob>b", "b": "e>e toa>a", "d": "f=1", "e": "f=2"}, want: "a/d/f b/e/f"},
		"one way":       {site: site{"top": "a>a b>b", "a": "tob>b", "b": "f=1 d>d", "d": ""}, want: "a/tob/f b/f"},
		"by a pattern":  {site: two, path: "*/{tob,x}/f", want: "a/tob/f"},
		"by a path":     {site: two, filter: Filter{Include: []string{"a/tob/f"}}, want: "a/tob/f"},
		"beside a path": {site: clique(4), filter: Filter{Exclude: []string{"0/x", "**/x/y"}}, want: "0/f 1/f 1/to0/f 2/f 2/to0/f 3/f 3/to0/f"},
		"a copy whose last file differs": {site: site{
			"top": "a>a old>old", "old": "a>copy", "a": many + "f=1 home>top", "copy": many + "f=2 home>top",
		}, want: "a/f old/a/f"},
		"a looping copy": {site: site{"top": "a>a old>old", "old": "a>copy", "a": "f=1 self>a", "copy": "f=1 self>copy"}, want: "a/f old/a/f"},
		"a copy that differs far below": {site: site{
			"top": "a>a old>old", "old": "a>copy", "a": "f=1 home>top d>d", "copy": "f=1 home>top d>e",
			"d": "d>dd", "e": "d>ee", "dd": "f=2", "ee": "f=3",
		}, want: "a/d/d/f a/f old/a/d/d/f old/a/f"},
		"a chain like a loop": {site: site{
			"top": "a>a b>b", "a": "d>a", "b": "x=0 d>1", "1": "d>2", "2": "d>3", "3": "f=1",
		}, want: "b/d/d/d/f"},
	} {
		walked := strings.Fields(walk(t, &Walker{Remote: &graph{folders: c.site}, Filter: c.filter}, "ftp://host/"+c.path))
		files := slices.DeleteFunc(walked, func(path string) bool { return !strings.HasSuffix(path, "/f") && !strings.HasSuffix(path, "!") })
		slices.Sort(files)
		if got := strings.Join(files, " "); got != c.want {
			t.Errorf("%s: got %.200s", name, got)
		}
	}
}

func TestATreeWithoutLinksIsListedOnce(t *testing.T) {
	site := map[string]string{"top": "new>v old>old", "old": "1>v 2>v", "v": "f=1 src>src", "src": "doc>doc", "doc": "f=2"}
	remote := &graph{folders: site}
	walk(t, &Walker{Remote: remote}, "ftp://host/")
	if got := remote.listings.Load(); got != 2+3*3 {
		t.Errorf("got %d listings", got)
	}
}

func TestMoreLinksThanOneSurveyCovers(t *testing.T) {
	walked := walk(t, &Walker{Remote: &graph{folders: clique(18)}}, "ftp://host/")
	if files := strings.Count(walked, "/f"); files != 18 || strings.Contains(walked, "!") {
		t.Errorf("got %d files: %.200s", files, walked)
	}
}
