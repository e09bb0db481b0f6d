package bypass

import (
	"sync"
	"sync/atomic"
	"time"
)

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
