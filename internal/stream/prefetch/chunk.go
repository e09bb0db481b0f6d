package prefetch

import "sync"

// Chunks are made of blocks, so that those of any size can reuse the same memory.
const blockSize = 256 << 10

type block = [blockSize]byte

var freeBlocks = sync.Pool{New: func() any { return new(block) }}

// chunk is a range that one worker fetches.
type chunk struct {
	offset, size int64
	blocks       []*block
	filled       int64
	done         bool
	err          error
}

func newChunk(offset, size int64) *chunk {
	c := &chunk{offset: offset, size: size, blocks: make([]*block, wholeBlocks(size)/blockSize)}
	for i := range c.blocks {
		c.blocks[i] = freeBlocks.Get().(*block)
	}
	return c
}

// bytes returns the chunk's memory between two positions in it, or as much of that as lies in one block.
func (c *chunk) bytes(from, to int64) []byte {
	if from >= to {
		return nil
	}
	rest := c.blocks[from/blockSize][from%blockSize:]
	return rest[:min(int64(len(rest)), to-from)]
}

func (c *chunk) free() {
	for _, b := range c.blocks {
		freeBlocks.Put(b)
	}
	c.blocks = nil
}

// wholeBlocks rounds n up to a multiple of blockSize.
func wholeBlocks(n int64) int64 { return (n + blockSize - 1) / blockSize * blockSize }
