package bypass

import "sync"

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
