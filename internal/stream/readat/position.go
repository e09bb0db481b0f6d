package readat

import (
	"cmp"
	"slices"
)

const (
	// Read-ahead starts at leastAhead blocks, and grows while reads follow on.
	leastAhead, growth = 2, 4

	// A read of largeRead bytes is worth a request of its own. Its read-ahead may
	// waste only one part in wasteRatio of what was read in order before it.
	largeRead, wasteRatio = 128 << 10, 5
	// A read of hugeRead bytes fills most of a request by itself.
	hugeRead = longestRun * blockSize * 3 / 4

	maxPositions = 1024
)

// position is an offset from which reads go on in order, as in one column of a table.
type position struct {
	// at is the block that was read last, and next the first that is not yet asked for.
	at, next int64
	// These count blocks: the read-ahead earned, all that were asked for, and those yet to arrive.
	ahead, fetched int64
	inFlight       int

	visited, extended moment
}

func (p *position) visit(index int64, now moment) { p.at, p.visited = index, now }

// extend notes that run is being fetched for p.
func (p *position) extend(run []*block, now moment) {
	p.next = run[len(run)-1].index + 1
	p.fetched += int64(len(run))
	p.extended = now
}

// approaches reports that b lies ahead of p, and that p has been read since b last went to the front of the cache.
func (p *position) approaches(b *block) bool { return b.index >= p.at && p.visited > b.refreshed }

// stride returns how many blocks are worth fetching for a read of length bytes,
// if p has share blocks of the cache.
func (p *position) stride(length, share int64) int64 {
	// The blocks of the read before are too recent to make way.
	room := share - (length/blockSize + 2)
	switch {
	case length >= hugeRead:
		return 1
	case length >= largeRead:
		return min(p.ahead, room, p.fetched/wasteRatio)
	case length >= blockSize && p.fetched == 0:
		return 1
	}
	return min(p.ahead, room)
}

// positions are those that were read last.
type positions []*position

// continuedBy returns the position that a miss at index continues, or else a new one.
func (all *positions) continuedBy(index int64) *position {
	for _, p := range *all {
		if p.next == index {
			p.ahead = min(growth*p.ahead, longestRun)
			return p
		}
	}
	if len(*all) == maxPositions {
		stalest := slices.MinFunc(*all, func(a, b *position) int { return cmp.Compare(a.visited, b.visited) })
		*all = slices.DeleteFunc(*all, func(p *position) bool { return p == stalest })
	}
	p := &position{ahead: leastAhead}
	*all = append(*all, p)
	return p
}

// share divides the cache between p and the others that are being read in order
// alongside it.
func (all positions) share(p *position, capacity int64) int64 {
	sharers := int64(1)
	for _, other := range all {
		isLive := other.inFlight > 0 || p.fetched > 0 && other.visited > p.extended
		if readsInOrder := other.ahead > leastAhead && isLive; readsInOrder && other != p {
			sharers++
		}
	}
	return capacity / sharers
}
