package archive

import (
	"bufio"
	"errors"
	"io"
)

// lookahead feeds a decoder that finds its end only by reading size bytes past it, where another stream's magic
// would be. It leaves the last size bytes unconsumed in the input, and supplies zeros for them at the input's end.
type lookahead struct {
	in   *bufio.Reader
	size int
	// unconsumed counts the bytes that were read but are still in the input.
	unconsumed, padded int
}

func (l *lookahead) Read(p []byte) (int, error) {
	window, err := l.in.Peek(min(l.unconsumed+len(p), l.in.Size()))
	n := copy(p, window[l.unconsumed:])
	if needsPadding := n == 0 && isEnd(err) && l.padded < l.size; needsPadding {
		n = min(len(p), l.size-l.padded)
		l.padded += n
		clear(p[:n])
		return n, l.keep(l.size - l.padded)
	}
	if hasFailed := err != nil && (n == 0 || !isEnd(err)); hasFailed {
		return 0, err
	}
	l.unconsumed += n
	return n, l.keep(l.size)
}

// keep consumes all but the last n of the bytes that were read.
func (l *lookahead) keep(n int) error {
	dropped, err := l.in.Discard(max(l.unconsumed-n, 0))
	l.unconsumed -= dropped
	return err
}

// ReadByte keeps package bzip2 from adding a buffer of its own.
func (l *lookahead) ReadByte() (byte, error) {
	var one [1]byte
	_, err := l.Read(one[:])
	return one[0], err
}

// endsAt is a decoder that reads from a lookahead. It turns noMagic, the decoder's
// error for "no further stream follows", into [io.EOF], and accepts no other end.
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
