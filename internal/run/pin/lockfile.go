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

// lockFile is a lock file that is being added to. Its methods are safe for concurrent use.
type lockFile struct {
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

// readLock reads the file at path. It takes a missing file for an empty one.
func readLock(path string) (*lockFile, error) {
	stored, hash, err := readPins(path)
	if err != nil {
		return nil, err
	}
	return &lockFile{path: path, stored: stored, storedHash: hash, entries: pins{}, folders: map[string]bool{}}, nil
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

// unvisited returns the pins below the folders of addFolder that this run has not found.
func (l *lockFile) unvisited() []*urllist.Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(l.stored.inOrder(), func(pin *urllist.Entry) bool {
		_, isVisited := l.entries[pathOf(*pin)]
		return isVisited || !l.isInFolder(sourceOf(pin))
	})
}

func (l *lockFile) isInFolder(url string) bool {
	for i := range len(url) {
		if url[i] == '/' && l.folders[url[:i+1]] {
			return true
		}
	}
	return false
}

// sourceOf returns the URL that a pin was made from, and is renewed from.
func sourceOf(pin *urllist.Entry) string { return cmp.Or(pin.Latest, pin.AsKey) }

// addFolder notes that the run expands u, as a folder, a pattern or a page.
func (l *lockFile) addFolder(u *uri.URL, selection walk.Selection) {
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
