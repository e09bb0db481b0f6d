package archive

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// maxWindow bounds the memory that a tar's zstd frame can ask for.
const maxWindow = 512 << 20

// errForeignBytes takes the place of [io.EOF] when more than zeros follow the
// last stream. They may be a signature, or a stream whose start is damaged.
var errForeignBytes = errors.New("unknown bytes follow the compressed stream")

// A codec opens a stream. At [io.EOF], r is just past that stream.
type codec func(r *bufio.Reader) (io.Reader, error)

// codecAt returns the codec of the stream that starts here, or nil.
func codecAt(r *bufio.Reader) codec {
	start, _ := r.Peek(10) // a short or failed stream shows when it is read
	switch magic := string(start); {
	case strings.HasPrefix(magic, "\x1f\x8b"):
		return openGzip
	case strings.HasPrefix(magic, "BZh") && strings.HasSuffix(magic, "1AY&SY"):
		return openBzip2
	case strings.HasPrefix(magic, xzMagic):
		return openXZ
	case strings.HasPrefix(magic, "\x28\xb5\x2f\xfd"), strings.HasPrefix(magic, "\x50\x2a\x4d\x18"): // pzstd starts with the second
		return openZstd
	}
	return nil
}

// decompress returns r's content, whether or not it is compressed.
func decompress(r *bufio.Reader) io.Reader {
	if codecAt(r) == nil {
		return r
	}
	return &streams{in: r}
}

// streams joins the content of compressed streams, which zeros may pad.
type streams struct {
	in      *bufio.Reader
	current io.Reader
	err     error
}

func (s *streams) Read(p []byte) (n int, _ error) {
	for n == 0 && len(p) > 0 && s.err == nil {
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
		zeros := len(buffered) - len(bytes.TrimLeft(buffered, "\x00"))
		if zeros == 0 {
			break
		}
		_, _ = s.in.Discard(zeros)
	}
	open := codecAt(s.in)
	if open == nil {
		return nil, errForeignBytes
	}
	return open(s.in)
}

func openGzip(r *bufio.Reader) (io.Reader, error) {
	plain, err := gzip.NewReader(r)
	if isEnd(err) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return nil, err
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
	if n == 0 && isEnd(err) && l.madeUp < l.size {
		n = min(len(p), l.size-l.madeUp)
		l.madeUp += n
		clear(p[:n])
		return n, l.keep(l.size - l.madeUp)
	}
	if err != nil && (n == 0 || !isEnd(err)) {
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
