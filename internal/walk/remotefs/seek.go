package remotefs

import (
	"io"
	"io/fs"
	"math"

	"github.com/fetch/fetch/internal/base/fault"
)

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
