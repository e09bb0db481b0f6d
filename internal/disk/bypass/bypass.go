// Package bypass writes a large file past the page cache, for as long as that is
// faster. A fast stream spends most of its time on the cache's new pages, and
// pushes the user's own files out of it.
//
// It may assume that no two writers are given the same bytes of a file.
package bypass

import (
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
)

// MinSize is the smallest file that gains enough.
const MinSize = 64 << 20

// ErrPending reports bytes that a writer has accepted, and that cannot be read yet.
var ErrPending = errors.New("the bytes are on their way to the disk")

// Handle is an open file.
type Handle interface {
	io.ReaderAt
	io.WriterAt
}

// File is one file that is open in both ways. It is safe for concurrent use.
type File struct {
	cached, direct Handle
	// givenUp says that the disk refused a direct write, or proved too slow.
	givenUp atomic.Bool
	// lost is the first failure to write bytes that had been accepted.
	lost atomic.Pointer[error]

	// mu guards writers and runs.
	mu      sync.Mutex
	writers []*Writer
	runs    []*run

	window window
}

// run is a row of blocks that were written directly, from start up to end.
type run struct {
	start int64
	end   atomic.Int64
	// ended says that no further block will join it.
	ended atomic.Bool
}

// New takes the file as opened in the usual way, and with [Flag].
func New(cached, direct Handle) *File { return &File{cached: cached, direct: direct} }

// Pays reports that direct writes have not been given up.
func (f *File) Pays() bool { return !f.givenUp.Load() }

// Settle puts every byte that has been accepted into the file. Once one has been
// lost, it always fails. f may be nil.
func (f *File) Settle() error {
	if f == nil {
		return nil
	}
	f.mu.Lock()
	writers := slices.Clone(f.writers)
	f.mu.Unlock()
	for _, w := range writers {
		w.settle()
	}
	return f.failure()
}

func (f *File) failure() error {
	if err := f.lost.Load(); err != nil {
		return *err
	}
	return nil
}

// writeBlock falls back on the cache, whose verdict counts.
func (f *File) writeBlock(block []byte, offset int64) {
	if _, err := f.direct.WriteAt(block, offset); err != nil {
		f.givenUp.Store(true)
		f.writeAccepted(block, offset)
	}
}

func (f *File) writeAccepted(p []byte, offset int64) {
	if _, err := f.cached.WriteAt(p, offset); err != nil {
		f.lost.CompareAndSwap(nil, &err)
	}
}

func (f *File) startRun(offset int64) *run {
	r := &run{start: offset}
	r.end.Store(offset)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.runs = append(f.runs, r)
	return r
}
