package stream

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	smallBlock = 32 << 10
	largeBlock = 512 << 10

	// maxLargeBlocks bounds a client's memory, however many streams are open.
	maxLargeBlocks = 24

	// batchTime is how long bytes may wait to be written.
	batchTime = 50 * time.Millisecond
)

var (
	smallBlocks = sync.Pool{New: func() any { return new([smallBlock]byte) }}
	largeBlocks = sync.Pool{New: func() any { return new([largeBlock]byte) }}
)

// Blocks limits how many large buffers a client's streams hold. The zero value works.
type Blocks struct{ lent atomic.Int32 }

// borrow returns a large buffer, or nil if all are in use.
func (b *Blocks) borrow() *[largeBlock]byte {
	if b.lent.Add(1) > maxLargeBlocks {
		b.lent.Add(-1)
		return nil
	}
	return largeBlocks.Get().(*[largeBlock]byte)
}

func (b *Blocks) giveBack(block *[largeBlock]byte) {
	if block != nil {
		largeBlocks.Put(block)
		b.lent.Add(-1)
	}
}

// batchSizer chooses how many bytes to gather for each write. Large writes are much
// cheaper, but gathered bytes are neither saved nor seen while a connection
// hangs, so it gathers only what has lately been arriving quickly.
type batchSizer struct {
	batch, total int64
	since        time.Time
}

// update takes the n bytes that have just been moved, and sets the next batch, of at most limit.
func (p *batchSizer) update(n, limit int64) {
	now := time.Now()
	p.total += n
	if now.Sub(p.since) < batchTime {
		p.batch = min(2*max(n, p.batch), p.total/16, limit)
	} else {
		p.batch /= 4
	}
	p.since = now
}
