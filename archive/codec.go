package archive

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"io"
	"math"
	"math/bits"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz/lzma"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/base/fault"
)

// maxWindow bounds the memory that a zstd frame can ask for, outside a zip.
const maxWindow = 512 << 20

// errTrailingBytes is returned in place of [io.EOF] when more than zeros follow
// the last stream. They may be a signature, or a stream whose start is damaged.
var errTrailingBytes = errors.New("unknown bytes follow the compressed stream")

// A codec opens a stream. At [io.EOF], r is just past that stream. A result that is an [io.Closer] must be closed.
type codec func(r *bufio.Reader) (io.Reader, error)

// magicSize is enough of a stream's start to identify its codec.
const magicSize = 16

// codecOf returns the codec of the stream with that start, or nil.
func codecOf(start []byte, xz xzDecoders) codec {
	has := func(magic string) bool { return bytes.HasPrefix(start, []byte(magic)) }
	switch {
	case has("\x1f\x8b"):
		return openGzip
	case isBzip2(start):
		return openBzip2
	case has(xzMagic):
		return xz.open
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
	xz      xzDecoders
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
			s.closeCurrent()
			s.err = nil
		}
	}
	return n, s.err
}

// closeCurrent ends any goroutines of the current stream's decoder.
func (s *streams) closeCurrent() {
	if closer, ok := s.current.(io.Closer); ok {
		closer.Close()
	}
	s.current = nil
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
	open := codecOf(start, s.xz)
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

const lz4Magic, legacyLZ4Magic = "\x04\x22\x4d\x18", "\x02\x21\x4c\x18"

func openLZ4(r *bufio.Reader) (io.Reader, error) {
	const flagsAt, needsDictionary = 4, 1
	start, err := r.Peek(flagsAt + 1)
	if err != nil {
		return nil, unexpectedEOF(err)
	}
	if start[flagsAt]&needsDictionary != 0 {
		return nil, errUnsupported("LZ4 with a separate dictionary")
	}
	return endsAt{lz4.NewReader(&lookahead{in: r, size: 4}), lz4.ErrInvalidFrame}, nil
}

func openLegacyLZ4(r *bufio.Reader) (io.Reader, error) {
	return lz4.NewReader(&legacyBlocks{in: r, left: int64(len(legacyLZ4Magic))}), nil
}

// legacyBlocks reads a stream of the legacy format, which has no end marker. It
// ends where zeros or another stream come in place of a block's size.
type legacyBlocks struct {
	in *bufio.Reader
	// left counts the bytes up to the next size.
	left int64
}

func (b *legacyBlocks) Read(p []byte) (int, error) {
	if b.left == 0 {
		size, err := b.in.Peek(4)
		switch {
		case err != nil && !isEnd(err):
			return 0, err
		case leadingZeros(size) == len(size), string(size) == lz4Magic, string(size) == legacyLZ4Magic, isSkippableFrame(size):
			return 0, io.EOF
		case err != nil:
			return 0, unexpectedEOF(err)
		}
		b.left = int64(len(size)) + int64(little.Uint32(size))
	}
	n, err := b.in.Read(p[:min(int64(len(p)), b.left)])
	b.left -= int64(n)
	return n, err
}

const (
	// maxDictionary is four times what xz -9 asks for.
	maxDictionary = 256 << 20
	unknownSize   = math.MaxUint64

	// lzmaPropertiesSize covers a byte of parameters, and the dictionary's size.
	lzmaPropertiesSize = 5
)

// dictionarySize returns the memory for a stream of at most maxPlain bytes, which cannot use more.
func dictionarySize(stated, maxPlain uint64) (int, error) {
	size := max(min(stated, maxPlain), lzma.MinDictCap)
	if size > maxDictionary {
		return 0, fault.New(fetch.ErrTooLarge, "an xz or LZMA dictionary of %d bytes is over the limit of %d", size, maxDictionary)
	}
	return int(size), nil
}

// isLZMA recognises a .lzma file, which has no magic, by the values that encoders write.
func isLZMA(start []byte) bool {
	const maxParameters, maxSize = 9*5*5 - 1, 1 << 40
	if hasHeader := len(start) > lzma.HeaderLen && start[0] <= maxParameters && start[lzma.HeaderLen] == 0; !hasHeader {
		return false
	}
	dictionary, size := little.Uint32(start[1:]), little.Uint64(start[lzmaPropertiesSize:])
	isRound := dictionary>>bits.TrailingZeros32(dictionary) <= 3 || dictionary%(1<<20) == 0
	return isRound && dictionary >= lzma.MinDictCap && (size == unknownSize || size > 0 && size < maxSize)
}

func openLZMA(r *bufio.Reader) (io.Reader, error) {
	header, err := take(r, lzma.HeaderLen)
	if err != nil {
		return nil, err
	}
	return newLZMA(r, header[:lzmaPropertiesSize], little.Uint64(header[lzmaPropertiesSize:]))
}

// openZipLZMA reads the header of a zip's member: a version, and the properties after their size.
func openZipLZMA(r *bufio.Reader, size uint64) (io.Reader, error) {
	header, err := take(r, 4+lzmaPropertiesSize)
	if err != nil {
		return nil, err
	}
	return newLZMA(r, header[4:], size)
}

func newLZMA(r *bufio.Reader, properties []byte, size uint64) (io.Reader, error) {
	dictionary, err := dictionarySize(uint64(little.Uint32(properties[1:])), size)
	if err != nil {
		return nil, err
	}
	header := little.AppendUint32([]byte{properties[0]}, uint32(dictionary))
	// Package lzma takes the header by Read, and the rest by ReadByte.
	plain, err := lzma.NewReader(struct {
		io.Reader
		io.ByteReader
	}{io.MultiReader(bytes.NewReader(little.AppendUint64(header, size)), r), r})
	return plain, unexpectedEOF(err)
}
