package readat

import "container/list"

// block is a piece of the resource.
type block struct {
	index int64
	// position is the one that it was fetched for.
	position *position

	// data and err belong to the block's fetcher until ready is closed.
	data  []byte
	err   error
	ready chan struct{}

	// element is nil until the block has arrived, and refreshed is when it last went to the front.
	element   *list.Element
	refreshed moment
}

// moment orders events. A later one is greater.
type moment int64

// cache holds the blocks that were used last, and all those in flight.
type cache struct {
	// capacity counts the blocks that have arrived.
	capacity int64
	blocks   map[int64]*block
	recent   list.List // of blocks, the latest first
	now      moment
}

func newCache(bytes int64) *cache {
	return &cache{capacity: max(bytes/blockSize, 1), blocks: map[int64]*block{}}
}

func (c *cache) nextMoment() moment {
	c.now++
	return c.now
}

func (c *cache) has(index int64) bool { return c.blocks[index] != nil }

// find returns the blocks from first to last, up to one that is missing.
func (c *cache) find(first, last int64) (found []*block) {
	for index := first; index <= last && c.has(index); index++ {
		b := c.blocks[index]
		if b.element != nil {
			c.refresh(b)
		}
		found = append(found, b)
	}
	return found
}

// lastMissing returns the highest index up to last that has no block.
func (c *cache) lastMissing(last int64) int64 {
	for c.has(last) {
		last--
	}
	return last
}

// reserve returns empty blocks from first to atLeast, and on towards last until it meets one
// that is there. It adds them to the cache, except where that has a block already.
func (c *cache) reserve(first, atLeast, last int64, p *position) (run []*block) {
	for index := first; index <= atLeast || index <= last && !c.has(index); index++ {
		b := &block{index: index, position: p, ready: make(chan struct{})}
		if !c.has(index) {
			c.blocks[index] = b
		}
		run = append(run, b)
	}
	p.inFlight += len(run)
	return run
}

// complete ends the wait for reserved blocks, and keeps them unless they failed.
func (c *cache) complete(run []*block, err error) {
	for _, b := range run {
		b.position.inFlight--
		b.err = err
		close(b.ready)
		switch {
		case c.blocks[b.index] != b: // it only filled the space between two gaps
		case err != nil:
			delete(c.blocks, b.index)
		default:
			b.element, b.refreshed = c.recent.PushFront(b), c.nextMoment()
		}
	}
	c.trim()
}

func (c *cache) refresh(b *block) {
	c.recent.MoveToFront(b.element)
	b.refreshed = c.nextMoment()
}

// trim drops the oldest blocks. It keeps those that a reader is on its way to,
// since read-ahead is always older than the blocks just read.
func (c *cache) trim() {
	for int64(c.recent.Len()) > c.capacity {
		b := c.recent.Back().Value.(*block)
		if b.position.approaches(b) {
			c.refresh(b)
			continue
		}
		c.recent.Remove(b.element)
		delete(c.blocks, b.index)
	}
}
