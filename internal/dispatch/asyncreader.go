package dispatch

import (
	"context"
	"io"
	"time"
)

const (
	// An asyncReader's buffer grows as it is filled, so that a small file costs little.
	firstBlock, largestBlock = 16 << 10, 256 << 10
	// A source that ends within these bounds is sent with its length.
	shortSize = 1 << 20
	shortTime = time.Second
)

// asyncReader reads a source on another goroutine, so that a wait for it can be cancelled.
// A read whose wait was cancelled is not lost: its bytes go to the next caller.
type asyncReader struct {
	source io.Reader
	buffer []byte
	// reading is closed once the read under way has set unread and err.
	reading chan struct{}
	unread  []byte
	err     error

	// recording says that recorded has every byte that take has returned.
	recording bool
	recorded  replayBuffer
	// toReplay counts the bytes at the end of recorded that take must return again.
	toReplay int64
}

func newAsyncReader(source io.Reader) *asyncReader {
	return &asyncReader{source: source, buffer: make([]byte, firstBlock)}
}

// fill waits until there is something to take. It fails only if ctx ends.
func (p *asyncReader) fill(ctx context.Context) error {
	if p.toReplay > 0 {
		return nil
	}
	if p.reading == nil && p.needsRead() {
		done := make(chan struct{})
		p.reading = done
		go func() {
			defer close(done)
			n, err := p.source.Read(p.buffer)
			p.unread, p.err = p.buffer[:n], err
			if n == len(p.buffer) && n < largestBlock {
				p.buffer = make([]byte, 4*n)
			}
		}()
	}
	return p.waitIdle(ctx)
}

func (p *asyncReader) needsRead() bool { return len(p.unread) == 0 && p.err == nil }

// waitIdle waits until the source is not being read.
func (p *asyncReader) waitIdle(ctx context.Context) error {
	if p.reading == nil {
		return nil
	}
	select {
	case <-p.reading:
		p.reading = nil
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// take returns what fill has read.
func (p *asyncReader) take(buffer []byte) (int, error) {
	if p.toReplay > 0 {
		n, err := p.recorded.readAt(buffer, p.recorded.size-p.toReplay)
		p.toReplay -= int64(n)
		return n, err
	}
	n := copy(buffer, p.unread)
	if p.recording && !p.recorded.add(buffer[:n]) {
		p.recording = false
		p.recorded.discard()
	}
	p.unread = p.unread[n:]
	if len(p.unread) > 0 {
		return n, nil
	}
	return n, p.err
}

// replay makes take start again from the first byte. It needs recording to be still set.
func (p *asyncReader) replay() { p.toReplay = p.recorded.size }

// measureIfShort reads ahead in a source that is being recorded, and returns its length if it
// ends soon, or else -1. A short body fits in the socket's buffer, so a web server that
// cannot read a chunked body could store nothing without the client seeing any error.
func (p *asyncReader) measureIfShort(ctx context.Context) int64 {
	if !p.recording {
		return -1
	}
	ctx, cancel := context.WithTimeout(ctx, shortTime)
	defer cancel()
	defer p.replay()
	length, err := io.CopyN(io.Discard, contextReader{ctx, p}, shortSize)
	if err != io.EOF { //nolint:errorlint // only a bare EOF is a clean end
		return -1
	}
	return length
}

// contextReader reads an asyncReader until its context ends.
type contextReader struct {
	ctx    context.Context
	source *asyncReader
}

func (r contextReader) Read(p []byte) (int, error) {
	if err := r.source.fill(r.ctx); err != nil {
		return 0, err
	}
	return r.source.take(p)
}
