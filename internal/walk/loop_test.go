package walk

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/testkit/scripted"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// graph is a server that marks no links. Its folders, of which "top" is the first,
// hold "name>folder" and "name=content".
type graph struct {
	folders  map[string]string
	listings atomic.Int32
	// maxDepth, if not 0, is where the server refuses, as a disk does after too many symlinks.
	maxDepth int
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
	if g.listings.Add(1) > 500_000 {
		return nil, schemes.ErrTooLarge
	}
	if g.maxDepth > 0 && len(u.Segments()) > g.maxDepth {
		return nil, &schemes.StatusError{Code: 403}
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

func TestFoldersThatLinkToEachOtherAreWalkedUpToEachLoop(t *testing.T) {
	type site = map[string]string
	const many = "0=0 1=0 2=0 3=0 4=0 5=0 6=0 7=0 8=0 9=0 "
	two := site{"top": "a>a b>b", "a": "f=1 tob>b", "b": "f=2 toa>a"}
	for name, c := range map[string]struct {
		site       site
		path, want string
		filter     Filter
	}{
		"two":           {site: two, want: "a/f a/tob/f b/f b/toa/f"},
		"a ring":        {site: site{"top": "a>a", "a": "f=1 next>b", "b": "f=2 next>c", "c": "f=3 next>a"}, want: "a/f a/next/f a/next/next/f"},
		"from below":    {site: site{"top": "a>a b>b", "a": "f=1 s>s", "s": "tob>b", "b": "f=2 t>t", "t": "toa>a"}, want: "a/f a/s/tob/f b/f b/t/toa/f"},
		"with no files": {site: site{"top": "a>a b>b", "a": "d>d tob>b", "b": "e>e toa>a", "d": "f=1", "e": "f=2"}, want: "a/d/f a/tob/e/f b/e/f b/toa/d/f"},
		"one way":       {site: site{"top": "a>a b>b", "a": "tob>b", "b": "f=1 d>d", "d": ""}, want: "a/tob/f b/f"},
		"by a pattern":  {site: two, path: "*/{tob,x}/f", want: "a/tob/f"},
		"by a path":     {site: two, filter: Filter{Include: []string{"a/tob/f"}}, want: "a/tob/f"},
		"excluded":      {site: clique(18), filter: Filter{Exclude: []string{"to*", "1?", "[3-9]"}}, want: "0/f 1/f 2/f"},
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

func TestTooManyRecurrencesEndTheWalk(t *testing.T) {
	// These folders have the same names and different files, and each cycle is longer than isLoop looks.
	ring := map[string]string{"top": "a>0"}
	for i := range 20 {
		ring[fmt.Sprint(i)] = fmt.Sprintf("f=f%d next>%d skip>%d", i, (i+1)%20, (i+2)%20)
	}
	for name, site := range map[string]map[string]string{"all to all": clique(6), "a ring": ring} {
		w := &Walker{Remote: &graph{folders: site, maxDepth: maxLinuxSymlinks}, Pattern: Children().Deep(), Parallel: 4}
		var last Entry
		for entry := range w.Walk(t.Context(), scripted.URL("ftp://host/")) {
			last = entry
		}
		if !errors.Is(last.Err, fault.NarrowWalk) || !errors.Is(last.Err, schemes.ErrTooLarge) || len(last.Path) > 0 {
			t.Errorf("%s: ended at %q with %v", name, last.Path, last.Err)
		}
	}
}

func TestIdenticalFoldersAreWalkedWhole(t *testing.T) {
	const copies = 2 * maxRecurrences
	subfolders := func(n int, folder string) string {
		var names strings.Builder
		for i := range n {
			fmt.Fprintf(&names, "%d>%s ", i, folder)
		}
		return names.String()
	}
	for name, c := range map[string]struct {
		site  map[string]string
		files int
	}{
		"empty":    {map[string]string{"top": subfolders(50, "x"), "x": subfolders(copies/50, "empty") + "f=1"}, 50},
		"one file": {map[string]string{"top": subfolders(50, "x"), "x": subfolders(copies/50, "y"), "y": "f=1"}, copies},
		"versions": {map[string]string{"top": subfolders(50, "x"), "x": subfolders(copies/50, "v"), "v": "f=1 src>src", "src": "f=1 src>end", "end": "f=1"}, 3 * copies},
		"shards":   {map[string]string{"top": subfolders(11, "x"), "x": subfolders(11, "y"), "y": subfolders(11, "z"), "z": subfolders(11, "end"), "end": "f=1"}, 11 * 11 * 11 * 11},
	} {
		walked := walk(t, &Walker{Remote: &graph{folders: c.site}}, "ftp://host/")
		if files := strings.Count(walked, "/f"); files != c.files || strings.ContainsAny(walked, "!@") {
			t.Errorf("%s: got %d files: %.200s", name, files, walked)
		}
	}
}
