package archive

import (
	"bytes"
	"context"
	"slices"

	"github.com/fetch/fetch/internal/base/openfiles"
)

const (
	// A batch starts once it has this many files or bytes. Starting a goroutine for each small file costs more than it saves.
	batchFiles, batchBytes = 8, 128 << 10
	// maxBatches bounds the memory, whatever the number of cores.
	maxBatches = 12
	// maxOpenFiles keeps most runs under 64 descriptors, at which Linux pauses a process to enlarge their table.
	maxOpenFiles = 36
)

// backlog fills open files on other goroutines. Of several errors it returns that of the file that
// was added first, as filling them one by one would. Its methods are for one goroutine.
type backlog struct {
	ctx context.Context
	// next collects files, running has the oldest first, and idle can be used again.
	next          *batch
	running, idle []*batch
	done          chan *batch
	open, maxOpen int
	err           error
}

// A fillFunc completes a file. It closes the file even if ctx has ended.
type fillFunc func(ctx context.Context) error

// batch is the files that one goroutine fills.
type batch struct {
	fills []fillFunc
	size  int64
	// held has the content that was read in advance.
	held bytes.Buffer

	cancel context.CancelFunc
	// isAbandoned says that an earlier batch has failed, so that err does not count.
	isAbandoned bool
	err         error
}

func newBacklog(ctx context.Context) *backlog {
	b := &backlog{ctx: ctx, done: make(chan *batch, maxBatches), maxOpen: min(maxOpenFiles, openfiles.Room())}
	b.next = b.emptyBatch()
	return b
}

func (b *backlog) emptyBatch() *batch {
	if len(b.idle) == 0 {
		return new(batch)
	}
	last := b.idle[len(b.idle)-1]
	b.idle = b.idle[:len(b.idle)-1]
	return last
}

// hold returns a buffer for the content of the file that is added next. What is appended stays until that file is filled.
func (b *backlog) hold() *bytes.Buffer { return &b.next.held }

// add takes a file of that size, and waits while a limit is reached. Once any file has failed, it is [backlog.wait].
func (b *backlog) add(size int64, fill fillFunc) error {
	b.next.fills = append(b.next.fills, fill)
	b.next.size += size
	b.open++
	if isFull := len(b.next.fills) >= min(batchFiles, b.maxOpen) || b.next.size >= batchBytes; isFull {
		b.start()
	}
	for len(b.done) > 0 || b.open >= b.maxOpen || len(b.running) >= maxBatches {
		b.finishOne()
	}
	if b.err != nil {
		return b.wait()
	}
	return nil
}

// wait returns the first error, once every file is closed.
func (b *backlog) wait() error {
	if len(b.next.fills) > 0 {
		b.start()
	}
	for len(b.running) > 0 {
		b.finishOne()
	}
	return b.err
}

func (b *backlog) start() {
	ctx, cancel := context.WithCancel(b.ctx)
	started := b.next
	started.cancel = cancel
	if b.err != nil {
		started.abandon()
	}
	b.running, b.next = append(b.running, started), b.emptyBatch()
	go func() {
		defer func() { b.done <- started }()
		defer cancel()
		for _, fill := range started.fills {
			if err := fill(ctx); err != nil && started.err == nil {
				started.err = err
				cancel()
			}
		}
	}()
}

// finishOne waits for any batch. If that has failed, only those before it run on.
func (b *backlog) finishOne() {
	done := <-b.done
	at := slices.Index(b.running, done)
	b.running = slices.Delete(b.running, at, at+1)
	if done.err != nil && !done.isAbandoned {
		b.err = done.err
		for _, later := range b.running[at:] {
			later.abandon()
		}
	}
	b.open -= len(done.fills)
	done.held.Reset()
	*done = batch{fills: done.fills[:0], held: done.held}
	b.idle = append(b.idle, done)
}

func (b *batch) abandon() {
	b.isAbandoned = true
	b.cancel()
}
