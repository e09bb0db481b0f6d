package pin

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filekind"
	"github.com/fetch/fetch/internal/format/urllist"
	"github.com/fetch/fetch/schemes"
)

// This file reads a lock file.

// maxSize holds over a million pins.
const maxSize = 256 << 20

var errTooLarge = fault.New(schemes.ErrTooLarge, "over the limit of 256 MiB for a lock file; split it into several")

// pins are by their paths.
type pins map[string]*urllist.Entry

func pathOf(entry urllist.Entry) string { return filepath.ToSlash(filepath.Join(entry.Dir, entry.Out)) }

// at returns the zero entry if path has no pin.
func (p pins) at(path string) urllist.Entry {
	if pin := p[path]; pin != nil {
		return *pin
	}
	return urllist.Entry{}
}

func (p pins) inOrder() []*urllist.Entry {
	entries := make([]*urllist.Entry, 0, len(p))
	for _, path := range slices.Sorted(maps.Keys(p)) {
		entries = append(entries, p[path])
	}
	return entries
}

// contentHash tells one content of a lock file from another. It is zero for a missing file.
type contentHash [sha256.Size]byte

// readFile gives the file's content to read, unless the file is missing.
func readFile(path string, read func(io.Reader) error) (contentHash, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return contentHash{}, nil
	case err != nil:
		return contentHash{}, fault.Local(err)
	case !filekind.IsFile(info):
		return contentHash{}, fault.New(fs.ErrExist, "%s exists, and is no lock file", path)
	case info.Size() > maxSize:
		return contentHash{}, fmt.Errorf("%s: %w", path, errTooLarge)
	}
	file, err := os.Open(path)
	if err != nil {
		return contentHash{}, fault.Local(err)
	}
	defer file.Close()
	hasher := sha256.New()
	if err := read(io.TeeReader(file, hasher)); err != nil {
		return contentHash{}, fmt.Errorf("%s: %w", path, err)
	}
	return contentHash(hasher.Sum(nil)), nil
}

func hashFile(path string) (contentHash, error) {
	return readFile(path, func(content io.Reader) error {
		_, err := io.Copy(io.Discard, content)
		return fault.Local(err)
	})
}

func readPins(path string) (pins, contentHash, error) {
	read := pins{}
	hash, err := readFile(path, func(content io.Reader) error {
		for entry := range urllist.ReadLock(content) {
			if entry.Err != nil {
				return entry.Err
			}
			if other := read[pathOf(entry)]; other != nil && !isSamePin(*other, entry) {
				return fault.Invalid("lines %d and %d pin the same name", other.Line, entry.Line)
			}
			read[pathOf(entry)] = &entry
		}
		return nil
	})
	return read, hash, err
}
