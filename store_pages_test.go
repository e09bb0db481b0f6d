package fetch_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/bucket"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

func countListings(b *bucket.Bucket) *atomic.Int32 {
	count := new(atomic.Int32)
	b.Before = func(method string, _ *schemes.Request) error {
		if method == "List" {
			count.Add(1)
		}
		return nil
	}
	return count
}

func TestAPageIsAskedForOnlyWhenItIsWanted(t *testing.T) {
	for _, options := range [][]fetch.Option{nil, {fetch.WithRecursion()}} {
		b := bucketOf(2, "a", "b", "c", "d", "e")
		listings := countListings(b)
		for info, err := range storeClient(t, b).List(t.Context(), "store://b/", options...) {
			if err != nil || info.Name == "c" {
				break
			}
		}
		if listings.Load() != 2 {
			t.Errorf("three entries took %d pages", listings.Load())
		}
	}
}

func TestAMirrorStartsWithTheFirstPage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, firstIsSaved := bucketOf(1, "d/a", "d/b"), make(chan struct{})
		b.Before = func(_ string, req *schemes.Request) error {
			if req.Cursor != "" {
				<-firstIsSaved
			}
			return nil
		}
		var saved []string
		for result := range storeClient(t, b).Mirror(t.Context(), "store://b/", t.TempDir()) {
			saved = append(saved, filepath.Base(result.Path)+" "+string(result.Status))
			if len(saved) == 1 {
				close(firstIsSaved)
			}
		}
		if !slices.Equal(saved, []string{"a saved", "b saved"}) {
			t.Errorf("got %q", saved)
		}
	})
}

func TestEachPageHasItsOwnRetries(t *testing.T) {
	b, asked := bucketOf(1, "a", "b", "c", "d"), map[string]int{}
	b.Before = func(_ string, req *schemes.Request) error {
		asked[req.Cursor]++
		if asked[req.Cursor] < 3 || req.Cursor == "c" {
			return &schemes.TransientError{Err: errors.New("slow down")}
		}
		return nil
	}
	names, err := listedNames(t, storeClient(t, b), "store://b/")
	if len(names) != 3 || err == nil || !maps.Equal(asked, map[string]int{"": 3, "a": 3, "b": 3, "c": 3}) {
		t.Errorf("got %q and %v, after %v", names, err, asked)
	}
}

func TestEmptyPagesGoOn(t *testing.T) {
	b := bucketOf(1, "d/a", "d/b")
	client := storeClient(t, relisted{b, func(ctx context.Context, req *schemes.Request) (*schemes.Listing, error) {
		cursor, isDue := strings.CutPrefix(req.Cursor, "!!")
		if !isDue {
			return &schemes.Listing{Next: "!" + req.Cursor}, nil
		}
		req.Cursor = cursor
		return b.List(ctx, req)
	}})
	names, listErr := listedNames(t, client, "store://b/d")
	info, statErr := client.Stat(t.Context(), "store://b/d")
	if len(names) != 2 || !info.Mode.IsDir() || listErr != nil || statErr != nil {
		t.Errorf("got %q, %v; %v, %v", names, listErr, info.Mode, statErr)
	}
}

func TestABadListingIsReportedByName(t *testing.T) {
	pages := 0
	for want, edit := range map[string]func(*schemes.Request, *schemes.Listing){
		"store repeated a cursor": func(_ *schemes.Request, page *schemes.Listing) { page.Next = "a" },
		"limit of 10000 empty pages": func(_ *schemes.Request, page *schemes.Listing) {
			pages++
			page.Entries, page.Next = nil, strconv.Itoa(pages)
		},
		"Request.Deep was not set": func(_ *schemes.Request, page *schemes.Listing) { page.Deep = true },
		"only some pages":          func(req *schemes.Request, page *schemes.Listing) { page.Deep = req.Deep && req.Cursor == "" },
		"without Listing.Deep": func(req *schemes.Request, page *schemes.Listing) {
			page.Entries[0].Name, page.Entries[0].URL = "d/y", req.URL.Join("d/y")
		},
		"with no URL":  func(_ *schemes.Request, page *schemes.Listing) { page.Entries[0].URL = nil },
		"with no Name": func(_ *schemes.Request, page *schemes.Listing) { page.Entries[0].Name = "" },
		"a URL outside the store": func(_ *schemes.Request, page *schemes.Listing) {
			page.Entries[0].URL, _ = uri.Parse("file:///a")
		},
		"the URL of another key": func(req *schemes.Request, page *schemes.Listing) { page.Entries[0].URL = req.URL },
	} {
		client := storeClient(t, edited(bucketOf(1, "a", "b"), edit))
		_, flatErr := listedNames(t, client, "store://b/")
		_, deepErr := listedNames(t, client, "store://b/", fetch.WithRecursion())
		if err := errors.Join(flatErr, deepErr); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAThousandPrefixesAreOneListing(t *testing.T) {
	b := bucketOf(500)
	for i := range 1000 {
		b.Put(fmt.Sprintf("%d/y", i), bucket.Object{})
	}
	listings, client := countListings(b), storeClient(t, b)
	for url, option := range map[string]fetch.Option{"store://b/": fetch.WithRecursion(), "store://b/**": fetch.WithGlob()} {
		names, err := listedNames(t, client, url, option)
		if pages := listings.Swap(0); len(names) != 2000 || err != nil || pages != 2 {
			t.Errorf("%s: %d entries took %d pages: %v", url, len(names), pages, err)
		}
	}
}

// byFolders makes b ignore the hint of Request.Deep.
func byFolders(b *bucket.Bucket) relisted {
	return relisted{b, func(ctx context.Context, req *schemes.Request) (*schemes.Listing, error) {
		req.Deep = false
		return b.List(ctx, req)
	}}
}

// treeOnly has whole folders, and no traits.
type treeOnly struct {
	schemes.Handler
	schemes.Lister
}

// shuffled gives a deep listing in pages of three, in no order.
func shuffled(b *bucket.Bucket) relisted {
	return relisted{b, func(ctx context.Context, req *schemes.Request) (*schemes.Listing, error) {
		start, _ := strconv.Atoi(req.Cursor)
		req.Cursor = ""
		page, err := b.List(ctx, req)
		if err != nil {
			return nil, err
		}
		all := page.Entries
		rand.New(rand.NewPCG(1, 2)).Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		page.Entries = all[start:min(start+3, len(all))]
		if start+3 < len(all) {
			page.Next = strconv.Itoa(start + 3)
		}
		return page, nil
	}}
}

func TestEveryKindOfListingGivesTheSameTree(t *testing.T) {
	library := func(pageSize int) *bucket.Bucket {
		b := bucketOf(pageSize, "0.bin", "a.txt", "a/1.bin", "a/b/c/2.txt", "a/tmp/3.txt", "a-b/4.TXT", "empty/", "tmp/5.txt", "z/0.bin", "z/tmp")
		b.Put("SUMS", bucket.Object{Data: fmt.Appendf(nil, "%x  0.bin\n%[1]x  a/1.bin\n%[1]x  z/0.bin\n", sha256.Sum256(nil))})
		b.Put("z/SUMS", bucket.Object{Data: fmt.Appendf(nil, "%x  0.bin\n", sha256.Sum256([]byte("z/0.bin")))})
		return b
	}
	noMarkers := edited(library(0), func(_ *schemes.Request, page *schemes.Listing) {
		page.Entries = slices.DeleteFunc(page.Entries, func(e schemes.Info) bool { return e.Name == "" })
	})
	plain := treeOnly{library(0), relisted{list: func(ctx context.Context, req *schemes.Request) (*schemes.Listing, error) {
		req.Deep = false
		page, err := noMarkers.List(ctx, req)
		for i, entry := range page.Entries {
			page.Entries[i].URL = req.URL.Join(entry.Name)
		}
		return page, err
	}}}
	for name, c := range map[string]struct {
		pattern string
		options []fetch.Option
	}{
		"all":                {},
		"some files":         {"", []fetch.Option{fetch.WithInclude("*.txt")}},
		"not some folders":   {"", []fetch.Option{fetch.WithExclude("tmp/", "a/b")}},
		"two levels":         {"", []fetch.Option{fetch.WithDepth(2)}},
		"a pattern":          {"**/tmp/*.txt", []fetch.Option{fetch.WithGlob()}},
		"below some folders": {"a*/**/*.txt", []fetch.Option{fetch.WithGlob()}},
		"a shard":            {"", []fetch.Option{fetch.WithShard(1, 2)}},
		"checksums":          {"", []fetch.Option{fetch.WithTreeSums("SUMS")}},
	} {
		outcome := func(handler schemes.Handler) string {
			client, dir, url := storeClient(t, handler), t.TempDir(), "store://b/"+c.pattern
			names, err := listedNames(t, client, url, append(c.options, fetch.WithRecursion())...)
			results := map[string]string{}
			for result := range client.Mirror(t.Context(), url, dir, c.options...) {
				results[result.URL] += fmt.Sprint(result.Status, errors.Is(result.Err, fetch.ErrChecksum))
			}
			return fmt.Sprintln(names, err, results, savedTree(t, dir))
		}
		want := outcome(plain)
		if !strings.Contains(want, "saved") || strings.Contains(want, "failed") != (name == "checksums") {
			t.Errorf("%s: the walk of whole folders gave %s", name, want)
		}
		for kind, handler := range map[string]schemes.Handler{
			"deep": library(0), "deep, in pages": library(1), "deep, in no order": shuffled(library(0)), "folders in pages": byFolders(library(1)),
		} {
			if got := outcome(handler); got != want {
				t.Errorf("%s, %s:\n got %swant %s", name, kind, got, want)
			}
		}
	}
}

func TestAKeyMayBeTooDeep(t *testing.T) {
	names, err := listedNames(t, storeClient(t, bucketOf(0, strings.Repeat("d/", 300)+"f", "z")), "store://b/", fetch.WithRecursion())
	if !errors.Is(err, fetch.ErrTooLarge) || !slices.Contains(names, "z") {
		t.Errorf("got %d names, and %v", len(names), err)
	}
}

func TestWalkDirOverABucket(t *testing.T) {
	client := storeClient(t, bucketOf(1, "top/a.txt", "top/a/b", "top/empty/", "top/n#1"))
	fsys, err := client.FS(t.Context(), "store://b/top")
	if err != nil {
		t.Fatal(err)
	}
	var paths []string
	err = fs.WalkDir(fsys, ".", func(path string, _ fs.DirEntry, err error) error {
		paths = append(paths, path)
		if len(paths) > 20 {
			return fs.SkipAll
		}
		return err
	})
	if got := strings.Join(paths, " "); got != ". a a/b a.txt empty n#1" || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestAnFSReportsTheKeysThatItCannotName(t *testing.T) {
	for _, odd := range []string{"./x", "../x", "/x", "a/b"} {
		fsys, err := storeClient(t, bucketOf(1, "top/a", "top/"+odd)).FS(t.Context(), "store://b/top")
		if err != nil {
			t.Fatal(err)
		}
		entries, err := fs.ReadDir(fsys, ".")
		if len(entries) != 1 || entries[0].IsDir() || !errors.Is(err, fs.ErrInvalid) {
			t.Errorf("%s: got %v, %v", odd, entries, err)
		}
	}
}

func TestListingCutBeforeAnyKeyShowsNoFolder(t *testing.T) {
	b, errCut := bucketOf(0, "a"), errors.New("cut short")
	client := storeClient(t, edited(b, func(_ *schemes.Request, page *schemes.Listing) { page.Incomplete = errCut }))
	results := slices.Collect(client.RemoveAll(t.Context(), []string{"store://b/a"}, fetch.WithRecursion()))
	if _, isKept := b.Get("a"); !isKept || len(results) != 1 || !errors.Is(results[0].Err, errCut) {
		t.Errorf("kept: %v, results: %+v", isKept, results)
	}
}
