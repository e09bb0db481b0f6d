package transfer

import (
	"hash/maphash"
	"sync"
)

// numbers hands out the numbers that the downloads of one run add to a name under Rename.
// Each is given once, so many files of one name neither race nor each count up from 1.
// It is safe for concurrent use, and the zero value works.
type numbers struct {
	// mu guards the rest.
	mu   sync.Mutex
	seed maphash.Seed
	// next is keyed by the hashes of paths.
	next map[uint64]int
}

// take returns the next number for path. The first is 0, which stands for the name itself.
func (n *numbers) take(path string) int {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.next == nil {
		n.seed, n.next = maphash.MakeSeed(), map[uint64]int{}
	}
	key := maphash.String(n.seed, path)
	n.next[key]++
	return n.next[key] - 1
}
