package remotefs

import (
	"context"
	"io"
	"io/fs"
	"sync"

	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

const (
	// keptStart is enough for a caller to sniff the type and go back, at no cost.
	keptStart = 4 << 10
	copyBlock = 32 << 10
)

// file gives one version, wherever it is read. After a failure, all reads fail.
// Only Close may be called concurrently.
type file struct {
	path string
	info schemes.Info
	// length is how many bytes it has, or -1 until that is known.
	length int64

	// pos is where the caller is, and bodyAt where reader is.
	pos, bodyAt int64
	reader      io.Reader
	// kept is the bytes just before bodyAt.
	kept []byte
	// ended says that reader has given io.EOF.
	ended bool
	err   error

	// With from, a seek goes by the server's version. Otherwise again starts
	// over, and witness shows that the bytes are the same.
	from    func(offset int64) (io.ReadCloser, error)
	again   func() (*Body, error)
	witness *witness
	// unjudged says that a checksum has yet to pass, and sought that Seek has set pos.
	unjudged, sought bool

	cancel context.CancelFunc
	// mu guards the rest. The goroutine that reads is the only one to set body.
	mu     sync.Mutex
	body   io.Closer
	closed bool
}

func (f *FS) openFile(name string, u *uri.URL) (*file, error) {
	ctx, cancel := context.WithCancel(f.ctx)
	open := func() (*Body, error) { return f.remote.Open(ctx, u) }
	body, err := open()
	if err != nil {
		cancel()
		return nil, err
	}
	opened := &file{
		path: name, info: body.Info, length: body.Length, unjudged: body.HasChecksum,
		reader: body, body: body, from: body.From, again: open, cancel: cancel,
	}
	if body.From == nil {
		opened.witness = newWitness(body.Length)
		opened.reader = opened.witness.watch(body)
	}
	return opened, nil
}

func (f *file) Stat() (fs.FileInfo, error) {
	if lacksSize(f.info) {
		if err := f.learnLength(); err != nil {
			return nil, pathError("stat", f.path, err)
		}
		f.info.Size = f.length
	}
	return newInfo(f.path, f.info), nil
}

func (f *file) Read(p []byte) (n int, err error) {
	switch {
	case f.isClosed():
		return 0, pathError("read", f.path, fs.ErrClosed)
	case f.err != nil, len(p) == 0:
		return 0, f.err
	}
	if err := f.reach(); err != nil {
		return 0, f.fail(err)
	}
	switch {
	case f.pos < f.bodyAt && f.pos >= f.keptAt():
		n = copy(p, f.kept[f.pos-f.keptAt():])
	case f.pos == f.bodyAt:
		n, err = f.pull(p)
	default:
		err = io.EOF
	}
	f.pos += int64(n)
	return n, err
}

func (f *file) hasMore() bool { return f.err == nil && !f.ended }

func (f *file) keptAt() int64 { return f.bodyAt - int64(len(f.kept)) }

// pull reads the body. It keeps the bytes only if they are the file's start.
func (f *file) pull(p []byte) (int, error) {
	n, err := f.readBody(p)
	if f.bodyAt <= keptStart {
		f.kept = append(f.kept, p[:n]...)
	} else if n > 0 {
		f.kept = nil
	}
	return n, err
}

// readAhead keeps the rest of the body, or stops once it has more than limit bytes.
func (f *file) readAhead(limit int) error {
	buffer := make([]byte, copyBlock)
	for f.hasMore() && len(f.kept) <= limit {
		n, _ := f.readBody(buffer)
		f.kept = append(f.kept, buffer[:n]...)
	}
	return f.err
}

func (f *file) readBody(p []byte) (int, error) {
	if f.ended {
		return 0, io.EOF
	}
	n, err := f.reader.Read(p)
	f.bodyAt += int64(n)
	if err == io.EOF {
		f.ended, f.unjudged, f.length = true, false, f.bodyAt
		return n, io.EOF
	}
	return n, f.fail(err)
}

// fail makes err, unless it is nil, the answer to all later reads.
func (f *file) fail(err error) error {
	if err != nil && f.isClosed() {
		err = pathError("read", f.path, fs.ErrClosed)
	}
	f.err = err
	return err
}

func (f *file) isClosed() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.closed
}

func (f *file) Close() error {
	// The body goes first, so that a finished connection can be kept.
	defer f.cancel()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	return f.body.Close()
}

// adopt makes body the one that Close closes.
func (f *file) adopt(body io.Closer) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		body.Close()
		return fs.ErrClosed
	}
	f.body = body
	return nil
}
