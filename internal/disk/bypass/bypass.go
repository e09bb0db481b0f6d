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

// window holds the blocks that were last read directly, and reads the next ones meanwhile.
type window struct {
	mu            sync.Mutex
	current, next *blockRead
	free          func()
}

// blockRead is a direct read in the background. Its other fields may be used once done has been waited for.
type blockRead struct {
	done   sync.WaitGroup
	offset int64
	data   []byte
	err    error
}

// ReadAt reads each block in the way that it was written, so none enters the cache.
// While a writer is open, it may fail with [ErrPending].
func (f *File) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) && err == nil {
		at := offset + int64(n)
		piece := p[n:min(len(p), n+int(blockSize-at%blockSize))]
		var more int
		more, err = f.readPiece(piece, at)
		n += more
	}
	return n, err
}

// readPiece reads within one block.
func (f *File) readPiece(p []byte, offset int64) (int, error) {
	directEnd, pending := f.locate(offset)
	switch {
	case pending:
		return 0, ErrPending
	case f.failure() != nil:
		return 0, f.failure()
	case directEnd == 0 || !f.Enabled():
		return f.cached.ReadAt(p, offset)
	}
	return f.window.read(f.direct, p, offset, directEnd)
}

// locate returns the end of the extent that contains offset, or 0. pending says that the byte may still be in a ring.
func (f *File) locate(offset int64) (directEnd int64, pending bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, r := range f.extents {
		ended := r.ended.Load() // loaded first, so that end is final if ended is set
		end := r.end.Load()
		if r.start <= offset && offset < end {
			return end, false
		}
		pending = pending || !ended && end <= offset && offset < end+ringSize
	}
	return 0, pending
}

// Close waits for a read that is under way, and frees its memory. f may be nil.
func (f *File) Close() {
	if f == nil {
		return
	}
	w := &f.window
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.current != nil {
		w.next.done.Wait()
		w.free()
		w.current, w.next = nil, nil
	}
}

func (w *window) read(file Handle, p []byte, offset, limit int64) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.current == nil {
		var memory []byte
		memory, w.free = allocate(2 * readSize)
		w.current, w.next = &blockRead{data: memory[:0:readSize]}, &blockRead{data: memory[readSize:readSize]}
	}
	if !w.current.has(offset) {
		w.current, w.next = w.next, w.current
		w.current.done.Wait()
		if !w.current.has(offset) {
			w.current.start(file, offset-offset%blockSize, limit)
			w.current.done.Wait()
		}
		if w.current.err != nil {
			return 0, w.current.err
		}
		w.next.start(file, w.current.offset+int64(len(w.current.data)), limit)
	}
	return copy(p, w.current.data[offset-w.current.offset:]), nil
}

func (r *blockRead) has(offset int64) bool {
	return r.err == nil && r.offset <= offset && offset < r.offset+int64(len(r.data))
}

func (r *blockRead) start(file Handle, offset, limit int64) {
	r.offset, r.data = offset, r.data[:min(readSize, limit-offset)]
	r.done.Go(func() { _, r.err = file.ReadAt(r.data, offset) })
}
