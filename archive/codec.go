package archive

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// maxWindow bounds the memory that a zstd frame can ask for, outside a zip.
const maxWindow = 512 << 20

// errTrailingBytes is returned in place of [io.EOF] when more than zeros follow
// the last stream. They may be a signature, or a stream whose start is damaged.
var errTrailingBytes = errors.New("unknown bytes follow the compressed stream")

// A codec opens a stream. At [io.EOF], r is just past that stream.
type codec func(r *bufio.Reader) (io.Reader, error)

// magicSize is enough of a stream's start to identify its codec.
const magicSize = 16

// codecOf returns the codec of the stream with that start, or nil.
func codecOf(start []byte) codec {
	has := func(magic string) bool { return bytes.HasPrefix(start, []byte(magic)) }
	switch {
	case has("\x1f\x8b"):
		return openGzip
	case isBzip2(start):
		return openBzip2
	case has(xzMagic):
		return openXZ
	case has("\x28\xb5\x2f\xfd"), isSkippableFrame(start):
		return openZstd
	case has(lz4Magic):
		return openLZ4
	case has(legacyLZ4Magic):
		return openLegacyLZ4
	case isLZMA(start):
		return openLZMA
	}
	return nil
}

// isBzip2 reports a bzip2 stream: its header, and then the magic of a block or of the end.
func isBzip2(start []byte) bool {
	return len(start) >= 10 && string(start[:3]) == "BZh" && (string(start[4:10]) == "1AY&SY" || string(start[4:10]) == "\x17rE8P\x90")
}

// isSkippableFrame reports a frame of metadata, which zstd and LZ4 share. pzstd starts with one.
func isSkippableFrame(start []byte) bool {
	return len(start) >= 4 && little.Uint32(start)&^0xf == 0x184d2a50
}

// streams joins the content of compressed streams, which zeros may pad.
type streams struct {
	in      *bufio.Reader
	current io.Reader
	err     error
}

func (s *streams) Read(p []byte) (n int, _ error) {
	if len(p) == 0 {
		return 0, s.err
	}
	for n == 0 && s.err == nil {
		if s.current == nil {
			s.current, s.err = s.next()
			continue
		}
		n, s.err = s.current.Read(p)
		if isEnd(s.err) {
			s.current, s.err = nil, nil
		}
	}
	return n, s.err
}

func (s *streams) next() (io.Reader, error) {
	for {
		_, err := s.in.Peek(1)
		if err != nil {
			return nil, err
		}
		buffered, _ := s.in.Peek(s.in.Buffered())
		zeros := leadingZeros(buffered)
		if zeros == 0 {
			break
		}
		_, _ = s.in.Discard(zeros)
	}
	start, err := s.in.Peek(magicSize)
	if err != nil && !isEnd(err) {
		return nil, err
	}
	open := codecOf(start)
	if open == nil {
		return nil, errTrailingBytes
	}
	return open(s.in)
}

func openGzip(r *bufio.Reader) (io.Reader, error) {
	plain, err := gzip.NewReader(r)
	if err != nil {
		return nil, unexpectedEOF(err)
	}
	plain.Multistream(false)
	return plain, nil
}

func openBzip2(r *bufio.Reader) (io.Reader, error) {
	plain := bzip2.NewReader(&lookahead{in: r, size: len("BZ")})
	return endsAt{plain, bzip2.StructuralError("bad magic value in continuation file")}, nil
}

func openZstd(r *bufio.Reader) (io.Reader, error) {
	// With a concurrency of 1 the decoder starts no goroutine, and needs no closing.
	plain, err := zstd.NewReader(&lookahead{in: r, size: 4}, zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecoderConcurrency(1))
	return endsAt{plain, zstd.ErrMagicMismatch}, err
}

// take reads n bytes that must be there.
func take(r io.Reader, n int) ([]byte, error) {
	data := make([]byte, n)
	_, err := io.ReadFull(r, data)
	return data, unexpectedEOF(err)
}

// unexpectedEOF turns [io.EOF] into [io.ErrUnexpectedEOF].
func unexpectedEOF(err error) error {
	if isEnd(err) {
		return io.ErrUnexpectedEOF
	}
	return err
}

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
