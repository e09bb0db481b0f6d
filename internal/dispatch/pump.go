package dispatch

import (
	"context"
	"io"
	"time"
)

const (
	// A pump's buffer grows as it is filled, so that a small file costs little.
	firstBlock, largestBlock = 16 << 10, 256 << 10
	// A source that ends within these bounds is sent with its length.
	shortSize = 1 << 20
	shortTime = time.Second
)

// pump reads a source on another goroutine, so that an idle one holds nobody up.
// A read that was given up is not lost: its bytes go to the next caller.
type pump struct {
	source io.Reader
	buffer []byte
	// reading is closed once the read under way has set unread and err.
	reading chan struct{}
	unread  []byte
	err     error

	// remembering says that taken has all that was handed out, of which replay
	// has put back the last again bytes.
	remembering bool
	taken       backlog
	again       int64
}

func newPump(source io.Reader) *pump {
	return &pump{source: source, buffer: make([]byte, firstBlock)}
}

// fill waits until there is something to take. It fails only if ctx ends.
func (p *pump) fill(ctx context.Context) error {
	if p.again > 0 {
		return nil
	}
	if p.reading == nil && len(p.unread) == 0 && p.err == nil {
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
	return p.await(ctx)
}

// await waits until the source is not being read.
func (p *pump) await(ctx context.Context) error {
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

// take hands out what fill has read.
func (p *pump) take(buffer []byte) (int, error) {
	if p.again > 0 {
		n, err := p.taken.readAt(buffer, p.taken.size-p.again)
		p.again -= int64(n)
		return n, err
	}
	n := copy(buffer, p.unread)
	p.remember(buffer[:n])
	p.unread = p.unread[n:]
	if len(p.unread) > 0 {
		return n, nil
	}
	return n, p.err
}

func (p *pump) remember(taken []byte) {
	if p.remembering && !p.taken.add(taken) {
		p.remembering = false
		p.taken.discard()
	}
}

// replay starts again a source that cannot, while all of it is remembered.
func (p *pump) replay() { p.again = p.taken.size }

// measureIfShort reads ahead in a source that is remembered, and returns its length
// or -1. A short body vanishes into the socket, so a web server that reads no chunks
// could store nothing, and never be found out.
func (p *pump) measureIfShort(ctx context.Context) int64 {
	if !p.remembering {
		return -1
	}
	ctx, cancel := context.WithTimeout(ctx, shortTime)
	defer cancel()
	defer p.replay()
	length, err := io.CopyN(io.Discard, pumped{ctx, p}, shortSize)
	if err != io.EOF { //nolint:errorlint // only a bare EOF is a clean end
		return -1
	}
	return length
}

// pumped reads a pump until its context ends.
type pumped struct {
	ctx  context.Context
	pump *pump
}

func (r pumped) Read(p []byte) (int, error) {
	if err := r.pump.fill(r.ctx); err != nil {
		return 0, err
	}
	return r.pump.take(p)
}
