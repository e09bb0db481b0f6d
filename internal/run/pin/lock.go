// Package pin holds files to their checksums: it fills a lock file, and verifies a folder.
// Each is a visit that takes the place of a batch's downloads.
//
// It may assume that the batch gives each name to one job.
package pin

import (
	"cmp"
	"crypto"
	"slices"
	"strings"
	"sync"

	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/format/urllist"
	"github.com/fetch/fetch/internal/walk"
	"github.com/fetch/fetch/uri"
)

// Lock is a lock file that is being added to. Its methods are safe for concurrent use.
type Lock struct {
	// Renews reads the files that have a pin too.
	Renews bool
	// PublicParams are the query parameters to store even if they look like credentials.
	PublicParams []string

	path string
	// stored has the pins as they were read, from a file with storedHash.
	stored        pins
	storedHash    contentHash
	warnedOfQuery sync.Once

	// mu guards the rest.
	mu sync.Mutex
	// entries has the pins that this run has made or kept.
	entries pins
	// folders has the URLs of those that this run has expanded, each with a slash at its end.
	folders map[string]bool
}

// ReadLock takes a missing file for an empty one.
func ReadLock(path string) (*Lock, error) {
	stored, hash, err := readPins(path)
	if err != nil {
		return nil, err
	}
	return &Lock{path: path, stored: stored, storedHash: hash, entries: pins{}, folders: map[string]bool{}}, nil
}

func isSamePin(a, b urllist.Entry) bool { return a.AsKey == b.AsKey && pinOf(a) == pinOf(b) }

// pinOf returns the entry's SHA-256, or nothing if it has none.
func pinOf(entry urllist.Entry) checksum.Sum { return sumBy(crypto.SHA256, entry.Checksums) }

func sumBy(algorithm crypto.Hash, sums []checksum.Sum) checksum.Sum {
	for _, sum := range sums {
		if sum.Algorithm() == algorithm {
			return sum
		}
	}
	return checksum.Sum{}
}

// Stored returns the pins as they were read, in the order of their paths.
func (l *Lock) Stored() []*urllist.Entry { return l.stored.inOrder() }

// Unvisited returns the pins below the folders of [Lock.AddFolder] that this run has not met.
func (l *Lock) Unvisited() []*urllist.Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(l.Stored(), func(pin *urllist.Entry) bool {
		_, isVisited := l.entries[pathOf(*pin)]
		return isVisited || !l.isInFolder(SourceOf(pin))
	})
}

func (l *Lock) isInFolder(url string) bool {
	for i := range len(url) {
		if url[i] == '/' && l.folders[url[:i+1]] {
			return true
		}
	}
	return false
}

// SourceOf returns the URL that a pin was made from, and is renewed from.
func SourceOf(pin *urllist.Entry) string { return cmp.Or(pin.Latest, pin.AsKey) }

// AddFolder notes that the run expands u, as a folder, a pattern or a page.
func (l *Lock) AddFolder(u *uri.URL, selection walk.Selection) {
	folder := version.Shareable(u).WithoutQuery()
	if start, _, err := walk.SplitGlob(folder); selection.Glob && err == nil {
		folder = start
	}
	url := folder.String()
	if selection.Links { // the page's own folder
		url = url[:strings.LastIndexByte(url, '/')+1]
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.folders[strings.TrimSuffix(url, "/")+"/"] = true
}
