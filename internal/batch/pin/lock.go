// Package pin holds files to their checksums: it fills a lock file, and verifies a folder.
// Each is a visit that takes the place of a batch's downloads.
//
// It may assume that the batch gives each name to one job.
package pin

import (
	"bytes"
	"cmp"
	"crypto"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filekind"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/format/urllist"
	"github.com/fetch/fetch/internal/tree"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Lock is a lock file that is being added to. Its methods are safe for concurrent use.
type Lock struct {
	// Renews reads the files that have a pin too.
	Renews bool
	// PublicParams are the query parameters to store even if they look like credentials.
	PublicParams []string

	path string
	// stored has the pins as they were read, by their paths.
	stored map[string]urllist.Entry

	// mu guards the rest.
	mu sync.Mutex
	// entries has the pins that this run has made or kept, by their paths.
	entries map[string]urllist.Entry
	// folders has the URLs of those that this run has expanded, each with a slash at its end.
	folders map[string]bool
}

// ReadLock takes a missing file for an empty one.
func ReadLock(path string) (*Lock, error) {
	_, stored, err := readPins(path)
	if err != nil {
		return nil, err
	}
	return &Lock{path: path, stored: stored, entries: map[string]urllist.Entry{}, folders: map[string]bool{}}, nil
}

// readPins returns a lock file's content, and its pins by their paths.
func readPins(path string) (content []byte, pins map[string]urllist.Entry, err error) {
	content, err = readIfThere(path)
	if err != nil {
		return nil, nil, err
	}
	entries, err := urllist.ReadLock(bytes.NewReader(content))
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	pins = map[string]urllist.Entry{}
	for _, entry := range entries {
		if other, taken := pins[pathOf(entry)]; taken && !isSamePin(other, entry) {
			return nil, nil, fault.Invalid("%s: lines %d and %d pin the same name", path, other.Line, entry.Line)
		}
		pins[pathOf(entry)] = entry
	}
	return content, pins, nil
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

// maxSize holds over a million pins.
const maxSize = 256 << 20

var errTooLarge = fault.New(schemes.ErrTooLarge, "over the limit of 256 MiB for a lock file; split it into several")

func readIfThere(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, fault.Local(err)
	case !filekind.IsFile(info):
		return nil, fault.New(fs.ErrExist, "%s exists, and is no lock file", path)
	case info.Size() > maxSize:
		return nil, fmt.Errorf("%s: %w", path, errTooLarge)
	}
	content, err := os.ReadFile(path)
	return content, fault.Local(err)
}

func pathOf(entry urllist.Entry) string { return filepath.ToSlash(filepath.Join(entry.Dir, entry.Out)) }

// Stored returns the pins as they were read, in the order of their paths.
func (l *Lock) Stored() []urllist.Entry { return inOrder(l.stored) }

// Unvisited returns the pins below the folders of [Lock.AddFolder] that this run has not met.
func (l *Lock) Unvisited() []urllist.Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(l.Stored(), func(pin urllist.Entry) bool {
		_, isVisited := l.entries[pathOf(pin)]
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
func SourceOf(pin urllist.Entry) string { return cmp.Or(pin.Latest, pin.AsKey) }

// AddFolder notes that the run expands u, as a folder, a pattern or a page.
func (l *Lock) AddFolder(u *uri.URL, selection tree.Selection) {
	folder := version.Shareable(u).WithoutQuery()
	if start, _, err := tree.SplitGlob(folder); selection.Glob && err == nil {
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

func inOrder(pins map[string]urllist.Entry) (entries []urllist.Entry) {
	for _, path := range slices.Sorted(maps.Keys(pins)) {
		entries = append(entries, pins[path])
	}
	return entries
}
