package bypass

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	blockSize = 1 << 20
	// A lane fills one block while the others are on their way to the disk.
	laneBlocks = 4
	laneSize   = laneBlocks * blockSize
	// maxLanes bounds the memory of a process.
	maxLanes = 4
	readSize = blockSize

	// A disk is too slow once a stream has waited for it longer than the cache
	// would have taken, which is about cachedBlockTime for each block.
	cachedBlockTime = time.Millisecond
	waitAllowance   = 100 * time.Millisecond
)

var lanesInUse atomic.Int32

// lane is a ring of blocks, which become a run. It has one user at a time.
type lane struct {
	file   *File
	run    *run
	memory []byte
	free   func()
	writes [laneBlocks]sync.WaitGroup
	// offset is that of the block being filled.
	offset int64
	filled int
	// credit is how much longer the stream may wait for the disk.
	credit time.Duration
}

// newLane returns nil if all are in use.
func newLane(f *File, offset int64) *lane {
	if lanesInUse.Add(1) > maxLanes {
		lanesInUse.Add(-1)
		return nil
	}
	memory, free := allocate(laneSize)
	return &lane{file: f, run: f.startRun(offset), memory: memory, free: free, offset: offset, credit: waitAllowance}
}

func (l *lane) slot() int { return int(l.offset / blockSize % laneBlocks) }

func (l *lane) block() []byte { return l.memory[l.slot()*blockSize:][:blockSize] }

func (l *lane) room() []byte { return l.block()[l.filled:] }

// gather adds to the block, and sends that off once it is full.
func (l *lane) gather(p []byte) int {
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
func (l *lane) advance() {
	l.offset += blockSize
	l.filled = 0
	began := time.Now()
	l.writes[l.slot()].Wait()
	l.run.end.Store(max(l.run.start, l.offset+blockSize-laneSize))
	l.credit += cachedBlockTime - time.Since(began)
	if l.credit < 0 {
		l.file.givenUp.Store(true)
	}
}

// settle sends a block that is not full through the cache.
func (l *lane) settle() {
	for i := range l.writes {
		l.writes[i].Wait()
	}
	l.file.writeAccepted(l.block()[:l.filled], l.offset)
}

// close returns the offset of the next byte.
func (l *lane) close() int64 {
	l.settle()
	l.run.end.Store(l.offset)
	l.run.ended.Store(true)
	l.free()
	lanesInUse.Add(-1)
	return l.offset + int64(l.filled)
}
