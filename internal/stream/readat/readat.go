// Package readat gives random access to one version of a resource, through a
// small cache of blocks.
//
// It may assume that a pinned stream gives that version or fails.
package readat

import (
	"container/list"
	"context"
	"errors"
	"io"
	"sync"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/pause"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/schemes"
)

const blockSize = 16 << 10

// Counts of blocks.
const (
	cached = 8 << 20 / blockSize
	// Many formats keep their index at the end, so that is fetched whole.
	tail = 128 << 10 / blockSize
	// Read-ahead grows fourfold while reads follow on from one another.
	leastAhead, mostAhead = 2, 4 << 20 / blockSize
	longestRun            = 4 << 20 / blockSize
)

// Reader is safe for concurrent use.
type Reader struct {
	Info schemes.Info

	ctx    context.Context
	stamp  version.Stamp
	source *stream.Source

	// mu guards the rest. A block belongs to its fetcher until ready is closed.
	mu     sync.Mutex
	blocks map[int64]*block
	recent list.List // of indexes, the latest first
	// ahead is the read-ahead for a miss at the block following.
	ahead, following int64
}

type block struct {
	data  []byte
	err   error
	ready chan struct{}
	use   *list.Element
}

// Open fetches the first block, which shows the size, the version and whether
// there are ranges. The reader works until ctx ends.
func Open(ctx context.Context, source *stream.Source) (*Reader, error) {
	r := &Reader{ctx: ctx, source: source, blocks: map[int64]*block{}}
	err := r.probe()
	if wait := version.Unsettled(r.Info); err == nil && !r.pinned() && wait > 0 {
		if err = pause.For(ctx, wait); err == nil {
			err = r.probe()
		}
	}
	if err == nil && !r.pinned() {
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
	if s.Info.Size < 0 || !s.Info.Ranges && s.Info.Size > 0 {
		return fault.New(errors.ErrUnsupported, "the server does not offer ranges")
	}
	if !r.pinned() {
		return nil
	}
	first := r.add(0)
	defer close(first.ready)
	first.data, err = io.ReadAll(s)
	return err
}

// pinned reports that every block is sure to be of one version.
func (r *Reader) pinned() bool { return r.stamp.Provable() || r.Info.Size <= blockSize }

// ReadAt implements [io.ReaderAt].
func (r *Reader) ReadAt(p []byte, offset int64) (n int, err error) {
	if offset < 0 {
		return 0, fault.Invalid("the offset is negative")
	}
	end := offset + min(int64(len(p)), r.Info.Size-offset)
	for at := offset; at < end; at = offset + int64(n) {
		if err := context.Cause(r.ctx); err != nil {
			return n, err
		}
		b, run := r.find(at/blockSize, (end-1)/blockSize, len(p) < blockSize)
		if len(run.blocks) > 0 {
			r.fetch(run)
		}
		<-b.ready
		if b.err != nil {
			return n, b.err
		}
		n += copy(p[n:], b.data[at%blockSize:])
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// run is blocks in a row that one request fills.
type run struct {
	first  int64
	blocks []*block
}

// find returns a block and, if nobody has asked for it yet, the run to fetch.
func (r *Reader) find(index, last int64, small bool) (*block, run) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if b := r.blocks[index]; b != nil {
		r.recent.MoveToFront(b.use)
		return b, run{}
	}
	inOrder := index == r.following && index > 1
	if inOrder {
		r.ahead = min(4*r.ahead, mostAhead)
	} else {
		r.ahead = leastAhead
	}
	if small || inOrder {
		last = max(last, index+r.ahead-1)
	}
	first, count := index, (r.Info.Size+blockSize-1)/blockSize
	if index >= count-tail {
		last = count
		for first > max(count-tail, 0) && r.blocks[first-1] == nil {
			first--
		}
	}
	wanted := run{first: first}
	last = min(last, count-1, first+longestRun-1)
	r.following = first
	for r.following <= last && r.blocks[r.following] == nil {
		wanted.blocks = append(wanted.blocks, r.add(r.following))
		r.following++
	}
	return wanted.blocks[index-first], wanted
}

func (r *Reader) add(index int64) *block {
	if r.recent.Len() >= cached {
		delete(r.blocks, r.recent.Remove(r.recent.Back()).(int64))
	}
	b := &block{ready: make(chan struct{}), use: r.recent.PushFront(index)}
	r.blocks[index] = b
	return b
}

// fetch releases a run's blocks only at its end, where a handler may yet
// report that the source changed.
func (r *Reader) fetch(wanted run) {
	offset := wanted.first * blockSize
	end := min(offset+int64(len(wanted.blocks))*blockSize, r.Info.Size)
	source := r.source.Fork()
	s, err := source.Open(r.ctx, stream.Span{Offset: offset, End: end, Pin: &r.stamp})
	if err == nil {
		for _, b := range wanted.blocks {
			b.data = make([]byte, min(blockSize, end-s.Position()))
			if err == nil {
				_, err = io.ReadFull(s, b.data)
			}
		}
		if err == nil {
			_, err = s.WriteTo(io.Discard)
		}
		s.Close()
		if err == nil {
			err = s.Confirm(r.ctx, false)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, b := range wanted.blocks {
		index := wanted.first + int64(i)
		if err != nil && r.blocks[index] == b {
			delete(r.blocks, index)
			r.recent.Remove(b.use)
		}
		b.err = err
		close(b.ready)
	}
}
