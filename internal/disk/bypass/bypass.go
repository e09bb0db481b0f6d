// Package bypass writes a large file with direct I/O, which bypasses the page cache, for as long as that is
// faster. Otherwise a fast stream spends most of its time allocating cache pages, and evicts the user's own files.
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

// File is a file that is open twice: through the page cache, and for direct I/O. It is safe for concurrent use.
type File struct {
	cached, direct Handle
	// disabled says that the disk refused a direct write, or proved too slow.
	disabled atomic.Bool
	// writeErr is the first failure to write bytes that had been accepted.
	writeErr atomic.Pointer[error]

	// mu guards writers and extents.
	mu      sync.Mutex
	writers []*Writer
	extents []*extent

	window window
}

// extent is a range of blocks that were written directly, from start up to end.
type extent struct {
	start int64
	end   atomic.Int64
	// ended says that no further block will join it.
	ended atomic.Bool
}

// New takes the file as opened in the usual way, and with [Flag].
func New(cached, direct Handle) *File { return &File{cached: cached, direct: direct} }

// Enabled reports whether direct writes are still in use.
func (f *File) Enabled() bool { return !f.disabled.Load() }

// Flush writes every byte that a writer has accepted to the file. After one failed write it always fails. f may be nil.
func (f *File) Flush() error {
	if f == nil {
		return nil
	}
	f.mu.Lock()
	writers := slices.Clone(f.writers)
	f.mu.Unlock()
	for _, w := range writers {
		w.flush()
	}
	return f.failure()
}

func (f *File) failure() error {
	if err := f.writeErr.Load(); err != nil {
		return *err
	}
	return nil
}

// writeBlock writes a block directly. If that fails, it disables direct I/O and
// writes through the cache, and only that error counts.
func (f *File) writeBlock(block []byte, offset int64) {
	if _, err := f.direct.WriteAt(block, offset); err != nil {
		f.disabled.Store(true)
		f.writeCached(block, offset)
	}
}

func (f *File) writeCached(p []byte, offset int64) {
	if _, err := f.cached.WriteAt(p, offset); err != nil {
		f.writeErr.CompareAndSwap(nil, &err)
	}
}

func (f *File) startExtent(offset int64) *extent {
	r := &extent{start: offset}
	r.end.Store(offset)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.extents = append(f.extents, r)
	return r
}
