package remotefs

import (
	"context"
	"io"
	"io/fs"
	"math"
	"sync"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

const (
	// maxBufferedStart is enough for a caller to sniff the type and go back, at no cost.
	maxBufferedStart = 4 << 10
	copyBlock        = 32 << 10
)

// file is an open remote file. Reads at any position return the same version.
// After a failure, all reads fail. Only Close may be called concurrently.
type file struct {
	path string
	info schemes.Info
	// length is how many bytes it has, or -1 until that is known.
	length int64

	// pos is where the caller is, and bodyAt where reader is.
	pos, bodyAt int64
	reader      io.Reader
	// buffered is the bytes just before bodyAt.
	buffered []byte
	// ended says that reader has given io.EOF.
	ended bool
	err   error

	// openAt reopens the same version at an offset. If it is nil, a seek back calls
	// openAgain to start over, and readHistory checks that the bytes are the same.
	openAt      func(offset int64) (io.ReadCloser, error)
	openAgain   func() (*Body, error)
	readHistory *readHistory
	// unverified says that a checksum has yet to pass, and hasSeeked that Seek has set pos.
	unverified, hasSeeked bool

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
		path: name, info: body.Info, length: body.Length, unverified: body.HasChecksum,
		reader: body, body: body, openAt: body.From, openAgain: open, cancel: cancel,
	}
	if body.From == nil {
		opened.readHistory = newReadHistory(body.Length)
		opened.reader = opened.readHistory.verify(body)
	}
	return opened, nil
}

func (f *file) Stat() (fs.FileInfo, error) {
	if lacksSize(f.info) {
		if err := f.readLength(); err != nil {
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
	if err := f.seekBody(); err != nil {
		return 0, f.fail(err)
	}
	switch {
	case f.pos < f.bodyAt && f.pos >= f.bufferStart():
		n = copy(p, f.buffered[f.pos-f.bufferStart():])
	case f.pos == f.bodyAt:
		n, err = f.readAndBuffer(p)
	default:
		err = io.EOF
	}
	f.pos += int64(n)
	return n, err
}

func (f *file) hasMore() bool { return f.err == nil && !f.ended }

func (f *file) bufferStart() int64 { return f.bodyAt - int64(len(f.buffered)) }

// readAndBuffer reads the body, and buffers the bytes if they are within the file's start.
func (f *file) readAndBuffer(p []byte) (int, error) {
	n, err := f.readBody(p)
	if f.bodyAt <= maxBufferedStart {
		f.buffered = append(f.buffered, p[:n]...)
	} else if n > 0 {
		f.buffered = nil
	}
	return n, err
}

// readAhead buffers the rest of the body, or stops once it has more than limit bytes.
func (f *file) readAhead(limit int) error {
	buffer := make([]byte, copyBlock)
	for f.hasMore() && len(f.buffered) <= limit {
		n, _ := f.readBody(buffer)
		f.buffered = append(f.buffered, buffer[:n]...)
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
		f.ended, f.unverified, f.length = true, false, f.bodyAt
		return n, io.EOF
	}
	return n, f.fail(err)
}

// fail stores err, so that all later reads return it.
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

// setBody makes body the one that Close closes.
func (f *file) setBody(body io.Closer) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		body.Close()
		return fs.ErrClosed
	}
	f.body = body
	return nil
}

const (
	// longestSkip is the most that is read and dropped to save a request.
	longestSkip = 256 << 10
	// maxBuffered is the largest file that stays in memory once it is read for its checksum.
	maxBuffered = 8 << 20
)

// Seek implements [io.Seeker]. It leaves the work to the next read.
func (f *file) Seek(offset int64, whence int) (int64, error) {
	origin, err := f.origin(whence)
	if err == nil && origin+offset < 0 {
		err = fault.Invalid("the position is negative, or overflows")
	}
	if err != nil {
		return 0, pathError("seek", f.path, err)
	}
	onlyAsks := whence == io.SeekCurrent && offset == 0
	f.hasSeeked = f.hasSeeked || !onlyAsks
	f.pos = origin + offset
	return f.pos, nil
}

func (f *file) origin(whence int) (int64, error) {
	switch {
	case f.isClosed():
		return 0, fs.ErrClosed
	case whence == io.SeekStart:
		return 0, nil
	case whence == io.SeekCurrent:
		return f.pos, nil
	case whence == io.SeekEnd:
		err := f.readLength()
		return f.length, err
	}
	return 0, fault.Invalid("%d is no origin to seek from", whence)
}

// seekBody moves the body to pos, unless pos is within the buffer or past the end.
func (f *file) seekBody() error {
	if f.hasSeeked && f.unverified {
		if err := f.readUntilVerified(); err != nil {
			return err
		}
	}
	isFar := f.pos-f.bodyAt > longestSkip && f.openAt != nil && f.info.Ranges
	switch {
	case f.length >= 0 && f.pos >= f.length:
		return nil
	case f.pos < f.bufferStart(), isFar:
		if err := f.reopen(); err != nil {
			return err
		}
	}
	return f.skipTo(f.pos)
}

// readUntilVerified reads to the end, where the checksum is verified, since a caller who seeks may never get there.
func (f *file) readUntilVerified() error {
	if f.length <= maxBuffered {
		if err := f.readAhead(maxBuffered); err != nil {
			return err
		}
	}
	return f.skipTo(math.MaxInt64)
}

// skipTo drops bytes up to offset, or to the end if that comes first.
func (f *file) skipTo(offset int64) error {
	if f.bodyAt >= offset || f.ended {
		return nil
	}
	buffer := make([]byte, min(copyBlock, offset-f.bodyAt))
	for f.hasMore() && f.bodyAt < offset {
		_, _ = f.readAndBuffer(buffer[:min(copyBlock, offset-f.bodyAt)]) // a failure stays in f.err
	}
	return f.err
}

// reopen replaces the body with one that starts at or before pos.
func (f *file) reopen() error {
	f.body.Close() // the server may allow only one connection
	f.buffered, f.ended = nil, false
	if f.openAt == nil {
		return f.startOver()
	}
	body, err := f.openAt(f.pos)
	if err != nil {
		return err
	}
	f.reader, f.bodyAt = body, f.pos
	return f.setBody(body)
}

func (f *file) startOver() error {
	body, err := f.openAgain()
	if err != nil {
		return err
	}
	resized := f.length >= 0 && body.Length >= 0 && body.Length != f.length
	retagged := f.info.Version != "" && body.Info.Version != "" && body.Info.Version != f.info.Version
	if resized || retagged {
		body.Close()
		return pathError("read", f.path, errChanged)
	}
	f.reader, f.bodyAt = f.readHistory.verify(body), 0
	return f.setBody(body)
}

// readLength reads ahead if the server gave no size, so that the size is that of
// the very bytes that the file delivers.
func (f *file) readLength() error {
	if f.length >= 0 {
		return nil
	}
	err := f.readAhead(maxMeasured)
	if err == nil && f.length < 0 {
		return errUnmeasured
	}
	return err
}
