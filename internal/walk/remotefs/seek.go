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
	// maxHeld is the largest file that stays in memory once it is read for its checksum.
	maxHeld = 8 << 20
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
	f.sought = f.sought || !onlyAsks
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
		err := f.learnLength()
		return f.length, err
	}
	return 0, fault.Invalid("%d is no origin to seek from", whence)
}

// reach brings the body to pos, unless that is among the kept bytes or past the end.
func (f *file) reach() error {
	if f.sought && f.unjudged {
		if err := f.awaitVerdict(); err != nil {
			return err
		}
	}
	isFar := f.pos-f.bodyAt > longestSkip && f.from != nil && f.info.Ranges
	switch {
	case f.length >= 0 && f.pos >= f.length:
		return nil
	case f.pos < f.keptAt(), isFar:
		if err := f.reopen(); err != nil {
			return err
		}
	}
	return f.skipTo(f.pos)
}

// awaitVerdict reads to the end, since a caller who seeks may never get there.
func (f *file) awaitVerdict() error {
	if f.length <= maxHeld {
		if err := f.readAhead(maxHeld); err != nil {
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
		_, _ = f.pull(buffer[:min(copyBlock, offset-f.bodyAt)]) // a failure stays in f.err
	}
	return f.err
}

// reopen replaces the body with one that starts at or before pos.
func (f *file) reopen() error {
	f.body.Close() // the server may allow only one connection
	f.kept, f.ended = nil, false
	if f.from == nil {
		return f.startOver()
	}
	body, err := f.from(f.pos)
	if err != nil {
		return err
	}
	f.reader, f.bodyAt = body, f.pos
	return f.adopt(body)
}

func (f *file) startOver() error {
	body, err := f.again()
	if err != nil {
		return err
	}
	resized := f.length >= 0 && body.Length >= 0 && body.Length != f.length
	retagged := f.info.Version != "" && body.Info.Version != "" && body.Info.Version != f.info.Version
	if resized || retagged {
		body.Close()
		return pathError("read", f.path, errChanged)
	}
	f.reader, f.bodyAt = f.witness.watch(body), 0
	return f.adopt(body)
}
