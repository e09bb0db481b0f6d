package dispatch

import (
	"context"
	"io"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/spool"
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

const (
	// maxInMemory is more than is sent before most servers demand a login or a length.
	maxInMemory = 4 << 20
	// maxOnDisk is for a server that reads a whole body before it asks for a login.
	maxOnDisk = 4 << 30
)

// replayBuffer holds what has been read of a source that cannot be rewound. The zero value is empty.
type replayBuffer struct {
	// usesDisk lets it grow past maxInMemory.
	usesDisk bool
	size     int64
	// The bytes are those of memory, and then those of file, which may be nil.
	memory []byte
	file   *spool.File
}

// add appends p, and reports whether there was room. If not, the buffer is incomplete.
func (b *replayBuffer) add(p []byte) bool {
	b.size += int64(len(p))
	switch {
	case len(p) == 0:
		return true
	case b.size <= maxInMemory:
		b.memory = append(b.memory, p...)
		return true
	case !b.usesDisk, b.size > maxOnDisk:
		return false
	}
	if b.file == nil {
		file, err := spool.New()
		if err != nil {
			return false
		}
		b.file = file
	}
	_, err := b.file.Write(p)
	return err == nil
}

// readAt reads from an offset, which must be below the size. It may fill only a part of p.
func (b *replayBuffer) readAt(p []byte, offset int64) (int, error) {
	inMemory := int64(len(b.memory))
	if offset < inMemory {
		return copy(p, b.memory[offset:]), nil
	}
	n, err := b.file.ReadAt(p[:min(int64(len(p)), b.size-offset)], offset-inMemory)
	return n, fault.Unexpected(err)
}

func (b *replayBuffer) discard() {
	if b.file != nil {
		b.file.Close()
	}
	*b = replayBuffer{}
}
