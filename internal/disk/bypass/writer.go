package bypass

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A stream is fast if it brings fastWindow bytes within fastTime. A slower one
	// gains nothing, and its file is better left in the cache for its next reader.
	fastWindow = 4 << 20
	fastTime   = 16 * time.Millisecond
)

// Writer writes one stream: through the cache until it proves fast, and then directly, through a ring.
type Writer struct {
	file *File

	// mu guards the rest against Flush.
	mu sync.Mutex
	// ring is nil while offset is where the next byte goes.
	ring   *ring
	offset int64

	windowStart time.Time
	windowBytes int
}

// Writer returns a writer that starts at offset. The caller closes it.
func (f *File) Writer(offset int64) *Writer {
	w := &Writer{file: f, offset: offset, windowStart: time.Now()}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.writers = append(f.writers, w)
	return w
}

// Room returns memory in which to gather the bytes of the next Write, which saves
// copying them. It may be empty.
func (w *Writer) Room() []byte {
	if w.ring == nil {
		return nil
	}
	return w.ring.room()
}

// Write accepts p. The bytes are in the file after Close or [File.Flush].
func (w *Writer) Write(p []byte) (n int, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for n < len(p) && err == nil {
		var more int
		if w.ring == nil {
			more, err = w.writeWindow(p[n:])
		} else {
			more = w.ring.add(p[n:])
		}
		n += more
		if !w.file.Enabled() {
			w.closeRing()
		}
		err = cmp.Or(err, w.file.failure())
	}
	return n, err
}

// writeWindow writes through the cache, up to the next multiple of fastWindow.
// There it switches to a ring if the stream was fast.
func (w *Writer) writeWindow(p []byte) (int, error) {
	left := fastWindow - int(w.offset%fastWindow)
	n, err := w.file.cached.WriteAt(p[:min(len(p), left)], w.offset)
	w.offset += int64(n)
	w.windowBytes += n
	if n < left {
		return n, err
	}
	isFast := w.windowBytes == fastWindow && time.Since(w.windowStart) <= fastTime
	w.windowStart, w.windowBytes = time.Now(), 0
	if isFast && w.file.Enabled() {
		w.ring = newRing(w.file, w.offset)
	}
	return n, err
}

func (w *Writer) flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ring != nil {
		w.ring.flush()
	}
}

func (w *Writer) closeRing() {
	if w.ring != nil {
		w.offset = w.ring.close()
		w.ring = nil
	}
}

// Close writes what is left.
func (w *Writer) Close() error {
	w.mu.Lock()
	w.closeRing()
	w.mu.Unlock()
	f := w.file
	f.mu.Lock()
	defer f.mu.Unlock()
	f.writers = slices.DeleteFunc(f.writers, func(other *Writer) bool { return other == w })
	return f.failure()
}

const (
	blockSize = 1 << 20
	// A ring fills one block while the others are being written.
	ringBlocks = 4
	ringSize   = ringBlocks * blockSize
	// maxRings bounds the memory of a process.
	maxRings = 4
	readSize = blockSize

	// A disk is too slow once a stream has waited for it longer than the cache
	// would have taken, which is about cachedBlockTime for each block.
	cachedBlockTime = time.Millisecond
	waitAllowance   = 100 * time.Millisecond
)

var ringsInUse atomic.Int32

// ring is a circular buffer of blocks, which it writes with direct I/O as one extent. It has one user at a time.
type ring struct {
	file   *File
	extent *extent
	memory []byte
	free   func()
	writes [ringBlocks]sync.WaitGroup
	// offset is that of the block being filled.
	offset int64
	filled int
	// waitBudget is how much longer the stream may wait for the disk.
	waitBudget time.Duration
}

// newRing returns a ring that starts at offset, or nil if maxRings are in use.
func newRing(f *File, offset int64) *ring {
	if ringsInUse.Add(1) > maxRings {
		ringsInUse.Add(-1)
		return nil
	}
	memory, free := allocate(ringSize)
	return &ring{file: f, extent: f.startExtent(offset), memory: memory, free: free, offset: offset, waitBudget: waitAllowance}
}

func (l *ring) slot() int { return int(l.offset / blockSize % ringBlocks) }

func (l *ring) block() []byte { return l.memory[l.slot()*blockSize:][:blockSize] }

func (l *ring) room() []byte { return l.block()[l.filled:] }

// add copies as much of p as fits into the current block, and starts writing that once it is full.
func (l *ring) add(p []byte) int {
	n := copy(l.room(), p)
	l.filled += n
	if l.filled == blockSize {
		block, offset := l.block(), l.offset
		l.writes[l.slot()].Go(func() { l.file.writeBlock(block, offset) })
		l.advance()
	}
	return n
}

// advance waits until the oldest block has been written, to fill it anew.
func (l *ring) advance() {
	l.offset += blockSize
	l.filled = 0
	began := time.Now()
	l.writes[l.slot()].Wait()
	l.extent.end.Store(max(l.extent.start, l.offset+blockSize-ringSize))
	l.waitBudget += cachedBlockTime - time.Since(began)
	if l.waitBudget < 0 {
		l.file.disabled.Store(true)
	}
}

// flush waits for the pending writes, and writes the unfinished block through the page cache.
func (l *ring) flush() {
	for i := range l.writes {
		l.writes[i].Wait()
	}
	l.file.writeCached(l.block()[:l.filled], l.offset)
}

// close flushes and frees the ring. It returns the offset of the next byte.
func (l *ring) close() int64 {
	l.flush()
	l.extent.end.Store(l.offset)
	l.extent.ended.Store(true)
	l.free()
	ringsInUse.Add(-1)
	return l.offset + int64(l.filled)
}
