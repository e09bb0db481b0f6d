// Package readat gives random access to one version of a resource, through a
// cache of blocks.
//
// It may assume that a pinned stream gives that version or fails.
package readat

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/pause"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/schemes"
)

const (
	blockSize    = 16 << 10
	defaultCache = 8 << 20
)

// Counts of blocks.
const (
	// Many formats keep their index at the end, so that is fetched whole.
	tail = 128 << 10 / blockSize
	// longestRun is the most that one request fetches, and that one read holds.
	longestRun = 4 << 20 / blockSize
)

// Reader is safe for concurrent use.
type Reader struct {
	Info schemes.Info

	ctx    context.Context
	stamp  version.Stamp
	source *stream.Source

	// mu guards the rest.
	mu        sync.Mutex
	cache     *cache
	positions positions
}

// Open fetches the first block, which shows the size, the version and whether
// there are ranges. The reader works until ctx ends. A cacheSize of 0 is the default.
func Open(ctx context.Context, source *stream.Source, cacheSize int64) (*Reader, error) {
	r := &Reader{ctx: ctx, source: source, cache: newCache(cmp.Or(cacheSize, defaultCache))}
	err := r.probe()
	isUnproven := err == nil && !r.isOneVersion()
	if wait := version.Unsettled(r.Info); isUnproven && wait > 0 {
		if err = pause.For(ctx, wait); err == nil {
			err = r.probe()
		}
	}
	if err == nil && !r.isOneVersion() {
		err = fault.New(errors.ErrUnsupported, "the server names no version, so parts cannot be shown to belong together")
	}
	if err != nil {
		return nil, err
	}
	return r, source.CheckSize(r.Info.Size)
}

func (r *Reader) probe() error {
	s, err := r.source.Open(r.ctx, stream.Span{End: blockSize})
	if err != nil {
		return err
	}
	defer s.Close()
	r.Info, r.stamp = s.Info, s.Stamp
	if lacksRanges := !s.Info.Ranges && s.Info.Size > 0; lacksRanges || s.Info.Size < 0 {
		return fault.New(errors.ErrUnsupported, "the server does not offer ranges")
	}
	if !r.isOneVersion() {
		return nil
	}
	first := r.cache.reserve(0, 0, 0, new(position))
	first[0].data, err = io.ReadAll(s)
	r.cache.complete(first, err)
	return err
}

// isOneVersion reports that every block is sure to be of one version.
func (r *Reader) isOneVersion() bool { return r.stamp.Provable() || r.Info.Size <= blockSize }

// ReadAt implements [io.ReaderAt].
func (r *Reader) ReadAt(p []byte, offset int64) (n int, err error) {
	if offset < 0 {
		return 0, fault.Invalid("the offset is negative")
	}
	length := min(int64(len(p)), r.Info.Size-offset)
	for hasFetched := false; int64(n) < length; {
		if err := context.Cause(r.ctx); err != nil {
			return n, err
		}
		held, run := r.hold((offset+int64(n))/blockSize, (offset+length-1)/blockSize, length, hasFetched)
		if len(run) > 0 {
			r.fetch(run)
			hasFetched = true
		}
		for _, b := range held {
			<-b.ready
			if b.err != nil {
				return n, b.err
			}
			n += copy(p[n:], b.data[(offset+int64(n))%blockSize:])
		}
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// hold returns one or more of the blocks from first to last, for a read of that
// length. They stay whole even if the cache drops them. If nobody has asked for
// them yet, they are part of a run that the caller must fetch.
//
// A run ends at the next cached block, unless spanGaps is set. It then covers all the
// missing blocks up to last, so that a fragmented cache does not cost a request for each gap.
func (r *Reader) hold(first, last, length int64, spanGaps bool) (held, run []*block) {
	r.mu.Lock()
	defer r.mu.Unlock()
	last = min(last, first+longestRun-1)
	held = r.cache.find(first, last)
	if len(held) == 0 {
		atLeast, cachedTail := first, []*block(nil)
		if spanGaps {
			atLeast = r.cache.lastMissing(last)
			cachedTail = r.cache.find(atLeast+1, last) // held now, or it might be dropped during the fetch
		}
		run = r.plan(first, atLeast, last, length)
		held = run[first-run[0].index:]
		held = append(held[:min(int64(len(held)), last-first+1)], cachedTail...)
	}
	for _, b := range held {
		b.position.visit(b.index, r.cache.nextMoment())
	}
	return held, run
}

// plan reserves the blocks in a row that one request will fill. They include those from first to atLeast.
func (r *Reader) plan(first, atLeast, last, length int64) []*block {
	p := r.positions.continuedBy(first)
	last = max(last, first+p.stride(length, r.positions.share(p, r.cache.capacity))-1)
	final := (r.Info.Size - 1) / blockSize
	tailStart := max(final+1-min(tail, r.cache.capacity), 0)
	if first >= tailStart && length < largeRead {
		last = final
		for first > tailStart && !r.cache.has(first-1) {
			first--
		}
	}
	run := r.cache.reserve(first, atLeast, min(last, final), p)
	p.extend(run, r.cache.nextMoment())
	return run
}

// fetch releases a run's blocks only at its end, where a handler may yet
// report that the source changed.
func (r *Reader) fetch(run []*block) {
	err := r.fill(run)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cache.complete(run, err)
}

func (r *Reader) fill(run []*block) error {
	offset := run[0].index * blockSize
	end := offset + min(int64(len(run))*blockSize, r.Info.Size-offset)
	s, err := r.source.Fork().Open(r.ctx, stream.Span{Offset: offset, End: end, Pin: &r.stamp})
	if err != nil {
		return err
	}
	defer s.Close()
	for _, b := range run {
		b.data = make([]byte, min(blockSize, end-s.Position()))
		if _, err := io.ReadFull(s, b.data); err != nil {
			return err
		}
	}
	if _, err := s.WriteTo(io.Discard); err != nil {
		return err
	}
	s.Close() // revalidating may need the connection
	return s.Revalidate(r.ctx, false)
}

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
