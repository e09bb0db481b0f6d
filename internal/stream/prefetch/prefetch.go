// Package prefetch speeds up a stream by fetching the chunks ahead of its reader
// on more connections. It delivers them in order, within bounded memory.
//
// It may assume that a pinned stream gives that version or fails.
package prefetch

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"sync"
	"time"

	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/dispatch/hostlimit"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/internal/stream/growth"
	"github.com/fetch/fetch/schemes"
)

const (
	// After a worker is refused, none is added for this long.
	refusalPause = 2 * time.Second
	// A reader is judged slow or fast by about this much of its past.
	paceMemory = 250 * time.Millisecond
)

// Worthwhile reports whether an unread stream could gain by a Reader.
func Worthwhile(s *stream.Stream) bool { return s.Splittable() && s.Length() >= 4*blockSize }

// Reader reads a span. Workers only add speed: whatever they fail to fetch, the
// reader gets by a stream of its own, which reconnects and spends the retry budget.
// Only Close may be called concurrently.
type Reader struct {
	source *stream.Source
	stamp  version.Stamp
	ctx    context.Context
	cancel context.CancelCauseFunc

	// own is the reader's own stream. It is nil while the workers' chunks supply the bytes.
	own      *stream.Stream
	pos, end int64
	err      error
	// hasJoined says that a worker has given bytes. Until then, own is the first stream.
	hasJoined bool

	// growth goes by clock, which runs only during a Read.
	growth  *growth.Growth
	clock   time.Time
	started int64
	// starved is how much longer the reader has lately spent in Read than outside it, and returned when it last left.
	starved  time.Duration
	returned time.Time
	sizes    sizes

	// mu guards the rest, and the filled, done and err of every chunk.
	mu          sync.Mutex
	changed     sync.Cond
	queue       []*chunk
	queued      int64 // the memory of the chunks in the queue
	next        int64 // the first byte that nobody is fetching
	limits      limits
	workers     int
	pausedUntil time.Time
}

// New takes over first, which must end with ctx. It opens that many connections
// at once or, given 0, adds up to limit while they help.
func New(ctx context.Context, cancel context.CancelCauseFunc, source *stream.Source, first *stream.Stream, connections, limit int) *Reader {
	pos := first.Position()
	r := &Reader{source: source, stamp: first.Stamp, ctx: ctx, cancel: cancel, own: first, pos: pos, started: pos, end: pos + first.Length()}
	r.changed.L = &r.mu
	r.growth = growth.New(limit, first.Link(), r.clock, 0)
	if connections > 0 {
		r.growth.Want, r.growth.Max = connections, connections
	}
	r.sizes = sizes{length: first.Length(), window: narrowWindow, link: first.Link()}
	context.AfterFunc(ctx, r.dropAll)
	return r
}

// Widen lets r hold all that a client may, if a far server calls for that. It suits a
// reader that only copies the bytes, and so needs little memory of its own.
func (r *Reader) Widen() { r.sizes.window = stream.MaxAhead }

// HasJoined reports that other streams than the first have given some of the bytes so far.
func (r *Reader) HasJoined() bool { return r.hasJoined }

// Read implements [io.Reader].
func (r *Reader) Read(p []byte) (n int, err error) {
	began := time.Now()
	for n == 0 && r.err == nil && len(p) > 0 {
		n, r.err = r.read(p)
		r.pos += int64(n)
	}
	r.observe(began)
	if r.err != nil {
		if cause := context.Cause(r.ctx); cause != nil {
			r.err = cause
		}
		r.cancel(r.err)
	}
	return n, r.err
}

// observe accounts for a Read. A reader that is slower than the network gets no more connections.
func (r *Reader) observe(began time.Time) {
	now := time.Now()
	inside, outside := now.Sub(began), began.Sub(cmp.Or(r.returned, began))
	r.clock, r.returned = r.clock.Add(inside), now
	r.starved = min(max(r.starved+inside-outside, -paceMemory), paceMemory)
	if r.starved > 0 {
		r.growth.Observe(r.clock, r.pos-r.started, r.end-r.pos)
	}
}

func (r *Reader) read(p []byte) (int, error) {
	n, limit, err := r.readAhead(p)
	switch {
	case err != nil:
		return 0, err
	case n > 0:
		if r.own != nil {
			r.own.Close()
			r.own = nil
		}
		r.hasJoined = true
		return n, nil
	case r.own == nil && r.pos == r.end:
		return 0, io.EOF
	case r.own == nil:
		span := stream.Span{Offset: r.pos, End: r.end, Pin: &r.stamp, Admission: hostlimit.Paced, Exclusive: true}
		if r.own, err = r.source.Open(r.ctx, span); err != nil {
			return 0, err
		}
	}
	return r.own.Read(p[:min(int64(len(p)), max(limit-r.pos, 1))])
}

// readAhead copies from the chunk at the reader's position. If there is none,
// it reserves the bytes up to limit for the reader's own stream.
func (r *Reader) readAhead(p []byte) (n int, limit int64, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.limits = r.sizes.limits(r.growth)
	r.startWorkers()
	for r.hasChunkHere() && r.ctx.Err() == nil {
		switch c := r.queue[0]; {
		case errors.Is(c.err, schemes.ErrChanged):
			return 0, 0, c.err
		case r.pos < c.offset+c.filled:
			return copy(p, c.bytes(r.pos-c.offset, c.filled)), 0, nil
		case c.done:
			r.queue = r.queue[1:]
			r.recycle(c)
		default:
			r.changed.Wait()
		}
	}
	if len(r.queue) > 0 {
		return 0, r.queue[0].offset, r.ctx.Err()
	}
	r.next = max(r.next, min(r.pos+r.limits.chunk, r.end))
	return 0, r.next, r.ctx.Err()
}

func (r *Reader) hasChunkHere() bool { return len(r.queue) > 0 && r.queue[0].offset <= r.pos }

// Close ends every connection.
func (r *Reader) Close() error {
	r.cancel(fs.ErrClosed)
	return nil
}

// startWorkers starts the workers that are wanted. The lock is held.
func (r *Reader) startWorkers() {
	want := r.growth.Want
	if r.own != nil {
		want--
	}
	needsMore := r.workers < want && r.next < r.end
	if !needsMore || time.Now().Before(r.pausedUntil) {
		return
	}
	if len(r.queue) == 0 && r.own != nil {
		r.next = max(r.next, min(r.pos+r.limits.lead, r.end))
	}
	for ; r.workers < want; r.workers++ {
		go r.work()
	}
}

// work fetches chunks until none is left, or one fails.
func (r *Reader) work() {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer func() { r.workers-- }()
	for c := r.takeChunk(); c != nil; c = r.takeChunk() {
		r.mu.Unlock()
		err := r.fetch(c)
		r.mu.Lock()
		c.done, c.err = true, err
		r.changed.Broadcast()
		if err == nil {
			continue
		}
		// A chunk that nobody has begun goes back, unless it would leave a gap.
		last := len(r.queue) - 1
		neverStarted := c.filled == 0 && errors.Is(err, hostlimit.ErrFull)
		if isLast := last >= 0 && r.queue[last] == c; neverStarted && isLast {
			r.queue = r.queue[:last]
			r.recycle(c)
			r.next = c.offset
		}
		r.pausedUntil = time.Now().Add(refusalPause)
		if errors.Is(err, stream.ErrNoRanges) {
			r.next = r.end
		}
		return
	}
}

// takeChunk waits for room in the window. It returns nil when nothing is left, or if other readers hold the client's memory.
func (r *Reader) takeChunk() *chunk {
	for r.next < r.end && r.ctx.Err() == nil {
		size := min(r.limits.chunk, r.end-r.next)
		memory := wholeBlocks(size)
		switch fits := r.queued+memory <= r.limits.window; {
		case fits && r.source.Blocks.ReserveAhead(memory):
			c := newChunk(r.next, size)
			r.queue, r.queued, r.next = append(r.queue, c), r.queued+memory, r.next+size
			return c
		case len(r.queue) == 0:
			r.pausedUntil = time.Now().Add(refusalPause)
			return nil
		}
		r.changed.Wait()
	}
	return nil
}

// recycle frees a chunk that is done and has left the queue. The lock is held.
func (r *Reader) recycle(c *chunk) {
	r.queued -= wholeBlocks(c.size)
	r.source.Blocks.ReleaseAhead(wholeBlocks(c.size))
	c.free()
	r.changed.Broadcast()
}

// dropAll empties the queue once reading has ended. Workers may still be writing to its chunks, so those are not reused.
func (r *Reader) dropAll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.source.Blocks.ReleaseAhead(r.queued)
	r.queue, r.queued = nil, 0
	r.changed.Broadcast()
}

func (r *Reader) fetch(c *chunk) error {
	span := stream.Span{Offset: c.offset, End: c.offset + c.size, Pin: &r.stamp, Admission: hostlimit.Extra, Exclusive: true}
	s, err := r.source.Open(r.ctx, span)
	if err != nil {
		return err
	}
	defer s.Close()
	for filled := int64(0); err == nil; {
		room := c.bytes(filled, c.size)
		if len(room) == 0 {
			room = make([]byte, 1) // to learn how the stream ends
		}
		var n int
		n, err = s.Read(room)
		filled += int64(n)
		r.mu.Lock()
		c.filled = filled
		if c == r.head() { // nobody waits for a later one
			r.changed.Broadcast()
		}
		r.mu.Unlock()
	}
	if err == io.EOF { //nolint:errorlint // only a bare EOF is a clean end
		return nil
	}
	return err
}

// head returns the first chunk of the queue, or nil. The lock is held.
func (r *Reader) head() *chunk {
	if len(r.queue) == 0 {
		return nil
	}
	return r.queue[0]
}
