package archive

import (
	"bufio"
	"errors"
	"io"
)

// lookahead feeds a decoder that finds its end only by reading the size bytes
// where another stream's magic would be. It leaves those in the input, and makes
// them up at the input's end.
type lookahead struct {
	in   *bufio.Reader
	size int
	// lent counts the bytes that were read but are still in the input.
	lent, madeUp int
}

func (l *lookahead) Read(p []byte) (int, error) {
	window, err := l.in.Peek(min(l.lent+len(p), l.in.Size()))
	n := copy(p, window[l.lent:])
	needsPadding := n == 0 && isEnd(err) && l.madeUp < l.size
	if needsPadding {
		n = min(len(p), l.size-l.madeUp)
		l.madeUp += n
		clear(p[:n])
		return n, l.keep(l.size - l.madeUp)
	}
	hasFailed := err != nil && (n == 0 || !isEnd(err))
	if hasFailed {
		return 0, err
	}
	l.lent += n
	return n, l.keep(l.size)
}

// keep drops all but the last n of the lent bytes from the input.
func (l *lookahead) keep(n int) error {
	dropped, err := l.in.Discard(max(l.lent-n, 0))
	l.lent -= dropped
	return err
}

// ReadByte keeps package bzip2 from adding a buffer of its own.
func (l *lookahead) ReadByte() (byte, error) {
	var one [1]byte
	_, err := l.Read(one[:])
	return one[0], err
}

// endsAt is a decoder that reads from a lookahead. Its only clean end is to
// complain that no further stream follows.
type endsAt struct {
	io.Reader
	noMagic error
}

func (e endsAt) Read(p []byte) (int, error) {
	n, err := e.Reader.Read(p)
	switch {
	case errors.Is(err, e.noMagic):
		err = io.EOF
	case isEnd(err):
		err = io.ErrUnexpectedEOF
	}
	return n, err
}
