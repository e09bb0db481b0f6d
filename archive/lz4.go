package archive

import (
	"bufio"
	"io"

	"github.com/pierrec/lz4/v4"
)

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
