package archive

import (
	"bytes"
	"context"
	"os"

	"github.com/fetch/fetch/internal/base/openfiles"
	"github.com/fetch/fetch/internal/disk"
)

const (
	// A batch starts once it has this many files or bytes. Starting a goroutine for each small file costs more than it saves.
	batchFiles, batchBytes = 8, 128 << 10
	// maxBatches bounds the memory, whatever the number of cores.
	maxBatches = 16
	// maxOpenFiles keeps the process under 64 descriptors, at which Linux pauses it to enlarge their table.
	maxOpenFiles = 44
)

// backlog fills open files on other goroutines. It takes their results in the order in which
// they were added, so the error is the one that filling them one by one would give.
// Its methods are for one goroutine.
type backlog struct {
	// ctx also ends at the first error.
	ctx    context.Context
	cancel context.CancelFunc
	err    error

	// next collects files, running has the oldest first, and idle can be used again.
	next          *batch
	running, idle []*batch
	open, maxOpen int
}

// A fillFunc writes a file's content, for which it may use buffer.
type fillFunc func(ctx context.Context, buffer []byte) error

// batch is the files that one goroutine fills.
type batch struct {
	files []*os.File
	fills []fillFunc
	size  int64
	// folders are closed once this batch and all before it are done.
	folders []*disk.Root
	// held has the content that was read in advance.
	held   bytes.Buffer
	buffer [64 << 10]byte
	done   chan error
}

func newBacklog(ctx context.Context) *backlog {
	b := &backlog{maxOpen: min(maxOpenFiles, openfiles.Room())}
	b.ctx, b.cancel = context.WithCancel(ctx)
	b.next = b.emptyBatch()
	return b
}

func (b *backlog) emptyBatch() *batch {
	if len(b.idle) == 0 {
		return &batch{done: make(chan error, 1)}
	}
	last := b.idle[len(b.idle)-1]
	b.idle = b.idle[:len(b.idle)-1]
	return last
}

// hold returns a buffer for the content of the file that is added next. What is appended stays until that file is filled.
func (b *backlog) hold() *bytes.Buffer { return &b.next.held }

// add has fill write size bytes to file, which the backlog closes in any case. It returns the first error so far.
func (b *backlog) add(file *os.File, size int64, fill fillFunc) error {
	b.next.files, b.next.fills = append(b.next.files, file), append(b.next.fills, fill)
	b.next.size += size
	b.open++
	if len(b.next.files) >= batchFiles || b.next.size >= batchBytes {
		b.start()
	}
	b.makeRoom()
	return b.err
}

// closeLater closes folder once the files that were added so far are done.
func (b *backlog) closeLater(folder *disk.Root) {
	b.next.folders = append(b.next.folders, folder)
	b.open++
	b.makeRoom()
}

// makeRoom takes the results that are ready, and waits for more while a limit is reached.
func (b *backlog) makeRoom() {
	for b.open >= b.maxOpen || len(b.running) >= maxBatches || b.hasResult() {
		if len(b.running) == 0 {
			b.start()
		}
		b.finishOldest()
	}
}

func (b *backlog) hasResult() bool { return len(b.running) > 0 && len(b.running[0].done) > 0 }

// wait returns the first error, once every file and folder is closed.
func (b *backlog) wait() error {
	if len(b.next.files)+len(b.next.folders) > 0 {
		b.start()
	}
	for len(b.running) > 0 {
		b.finishOldest()
	}
	return b.err
}

// stop abandons the files that are left, and closes them.
func (b *backlog) stop() {
	b.cancel()
	_ = b.wait()
}

func (b *backlog) start() {
	started := b.next
	b.running, b.next = append(b.running, started), b.emptyBatch()
	go func() { started.done <- started.fill(b.ctx) }()
}

func (b *backlog) finishOldest() {
	oldest := b.running[0]
	if err := <-oldest.done; err != nil && b.err == nil {
		b.err = err
		b.cancel()
	}
	b.open -= len(oldest.files) + len(oldest.folders)
	oldest.reset()
	b.running, b.idle = b.running[1:], append(b.idle, oldest)
}

func (b *batch) fill(ctx context.Context) (err error) {
	for i, file := range b.files {
		if err == nil {
			err = b.fills[i](ctx, b.buffer[:])
		}
		file.Close()
	}
	return err
}

func (b *batch) reset() {
	for _, folder := range b.folders {
		folder.Close()
	}
	b.files, b.fills, b.folders, b.size = b.files[:0], b.fills[:0], b.folders[:0], 0
	b.held.Reset()
}
