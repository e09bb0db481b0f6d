package prefetch

import (
	"errors"
	"io"
	"time"

	"github.com/fetch/fetch/internal/dispatch/hostlimit"
	"github.com/fetch/fetch/internal/stream"
)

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
		r.next = max(r.next, min(r.pos+r.chunkSize, r.end))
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
			r.freeBuffers = append(r.freeBuffers, c.buffer)
			r.next = c.offset
		}
		r.pausedUntil = time.Now().Add(refusalPause)
		if errors.Is(err, stream.ErrNoRanges) {
			r.next = r.end
		}
		return
	}
}

// takeChunk waits for room in the window. It returns nil when nothing is left.
func (r *Reader) takeChunk() *chunk {
	for int64(len(r.queue)+1)*r.chunkSize > window && r.ctx.Err() == nil {
		r.changed.Wait()
	}
	if r.next >= r.end || r.ctx.Err() != nil {
		return nil
	}
	c := &chunk{offset: r.next}
	if last := len(r.freeBuffers) - 1; last >= 0 {
		c.buffer, r.freeBuffers = r.freeBuffers[last], r.freeBuffers[:last]
	} else {
		c.buffer = make([]byte, r.chunkSize)
	}
	c.buffer = c.buffer[:min(r.chunkSize, r.end-r.next)]
	r.queue, r.next = append(r.queue, c), r.next+int64(len(c.buffer))
	return c
}

func (r *Reader) fetch(c *chunk) error {
	span := stream.Span{Offset: c.offset, End: c.offset + int64(len(c.buffer)), Pin: &r.stamp, Admission: hostlimit.Extra, Exclusive: true}
	s, err := r.source.Open(r.ctx, span)
	if err != nil {
		return err
	}
	defer s.Close()
	for filled := 0; err == nil; {
		room := c.buffer[filled:]
		if len(room) == 0 {
			room = make([]byte, 1) // to learn how the stream ends
		}
		var n int
		n, err = s.Read(room)
		filled += n
		r.mu.Lock()
		c.filled = filled
		r.changed.Broadcast()
		r.mu.Unlock()
	}
	if err == io.EOF { //nolint:errorlint // only a bare EOF is a clean end
		return nil
	}
	return err
}

func (r *Reader) signal() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.changed.Broadcast()
}
