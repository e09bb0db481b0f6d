package archive

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash"
	"hash/crc32"
	"hash/crc64"
	"io"
	"slices"

	"github.com/ulikunitz/xz/lzma"
)

const (
	xzMagic, xzFooterMagic = "\xfd7zXZ\x00", "YZ"
	xzHeaderSize           = 12 // the footer's too

	checkNone, checkCRC32, checkCRC64, checkSHA256 = 0x00, 0x01, 0x04, 0x0a
)

var (
	errXZFrame = errors.New("xz: a header, index or footer is wrong")
	errXZCheck = errors.New("xz: a block fails its check")
)

// xzStream reads the framing of one xz stream, and leaves its blocks' data to the caller. The libraries
// decode one block at a time, and either lack filters or take a stream that is cut between blocks for a whole one.
type xzStream struct {
	in    *counter
	flags []byte
	// newCheck returns nil if the stream has no check.
	newCheck  func() hash.Hash
	checkSize int
	maxPlain  uint64

	blockStart int64
	// records digests what the index must say, so that blocks cost no memory.
	records hash.Hash
	blocks  uint64
}

func newXZStream(r io.Reader, maxPlain uint64) (*xzStream, error) {
	x := &xzStream{in: &counter{Reader: r}, maxPlain: maxPlain, records: sha256.New()}
	header, err := take(x.in, xzHeaderSize)
	if err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(header, []byte(xzMagic)) || !endsInCRC(header[len(xzMagic):]) {
		return nil, errXZFrame
	}
	x.flags = header[len(xzMagic):][:2]
	switch binary.BigEndian.Uint16(x.flags) {
	case checkNone:
		x.newCheck = func() hash.Hash { return nil }
	case checkCRC32:
		x.checkSize, x.newCheck = crc32.Size, func() hash.Hash { return crc32.NewIEEE() }
	case checkCRC64:
		x.checkSize, x.newCheck = crc64.Size, func() hash.Hash { return crc64.New(crc64.MakeTable(crc64.ECMA)) }
	case checkSHA256:
		x.checkSize, x.newCheck = sha256.Size, sha256.New
	default:
		return nil, errUnsupported("the xz check %#x", x.flags)
	}
	return x, nil
}

// startBlock reads a block's header. It returns [io.EOF] if the index and the footer come instead.
func (x *xzStream) startBlock() (none xzBlockHeader, _ error) {
	x.blockStart = x.in.count
	words, err := take(x.in, 1)
	if err != nil {
		return none, err
	}
	if words[0] == 0 {
		return none, x.endStream()
	}
	rest, err := take(x.in, int(words[0])*4+3)
	if err != nil {
		return none, err
	}
	if !endsInCRC(slices.Concat(words, rest)) {
		return none, errXZFrame
	}
	return parseXZBlockHeader(rest[:len(rest)-crc32.Size], x.maxPlain)
}

// endBlock reads on from the end of a block's data, and returns the check that is stated there.
func (x *xzStream) endBlock(plainSize int64) ([]byte, error) {
	size := x.in.count - x.blockStart
	if err := x.expect(alignment(size), errXZCheck); err != nil {
		return nil, err
	}
	x.records.Write(binary.AppendUvarint(nil, uint64(size)+uint64(x.checkSize)))
	x.records.Write(binary.AppendUvarint(nil, uint64(plainSize)))
	x.blocks++
	return take(x.in, x.checkSize)
}

func (x *xzStream) endStream() error {
	err := x.checkIndex()
	if err != nil {
		return err
	}
	err = x.expect(xzFooter(x.in.count-x.blockStart, x.flags), errXZFrame)
	if err != nil {
		return err
	}
	return io.EOF
}

func xzFooter(indexSize int64, flags []byte) []byte {
	fields := append(little.AppendUint32(nil, uint32(indexSize/4-1)), flags...)
	return slices.Concat(little.AppendUint32(nil, crc32.ChecksumIEEE(fields)), fields, []byte(xzFooterMagic))
}

// checkIndex reads on from the zero that starts the index.
func (x *xzStream) checkIndex() error {
	count := binary.AppendUvarint(nil, x.blocks)
	err := x.expect(count, errXZFrame)
	if err != nil {
		return err
	}
	crc, records := crc32.NewIEEE(), sha256.New()
	crc.Write(append([]byte{0}, count...))
	for numbers := 2 * x.blocks; numbers > 0; {
		digit, err := take(x.in, 1)
		if err != nil {
			return err
		}
		crc.Write(digit)
		records.Write(digit)
		if digit[0] < 0x80 { // a number's last
			numbers--
		}
	}
	if !bytes.Equal(records.Sum(nil), x.records.Sum(nil)) {
		return errXZFrame
	}
	padding := alignment(x.in.count - x.blockStart)
	crc.Write(padding)
	return x.expect(little.AppendUint32(padding, crc.Sum32()), errXZFrame)
}

// expect reads the next bytes, and returns mismatch unless they are want.
func (x *xzStream) expect(want []byte, mismatch error) error {
	got, err := take(x.in, len(want))
	if err == nil && !bytes.Equal(got, want) {
		return mismatch
	}
	return err
}

// alignment returns the zeros that bring size to a multiple of four.
func alignment(size int64) []byte { return make([]byte, -size&3) }

func endsInCRC(data []byte) bool {
	end := len(data) - crc32.Size
	return crc32.ChecksumIEEE(data[:end]) == little.Uint32(data[end:])
}

// A block's flags. The other bits are reserved.
const moreFilters, hasPackedSize, hasPlainSize = 0x03, 0x40, 0x80

// xzFilters reads a block's header, without its size and CRC. It skips the
// block's sizes, which the index repeats.
func xzFilters(header []byte) ([]xzFilter, error) {
	flags, fields := header[0], header[1:]
	if flags&^(moreFilters|hasPackedSize|hasPlainSize) != 0 {
		return nil, errUnsupported("an xz block with the flags %#x", flags)
	}
	wellFormed := true
	number := func() uint64 {
		value, n := binary.Uvarint(fields)
		wellFormed = wellFormed && n > 0
		fields = fields[max(n, 0):]
		return value
	}
	for _, flag := range []byte{hasPackedSize, hasPlainSize} {
		if flags&flag != 0 {
			number()
		}
	}
	var filters []xzFilter
	for range 1 + flags&moreFilters {
		id, size := number(), number()
		if !wellFormed || size > uint64(len(fields)) {
			return nil, errXZFrame
		}
		filters = append(filters, xzFilter{id, fields[:size]})
		fields = fields[size:]
	}
	return filters, nil
}

// xzBlockHeader says how to decode a block.
type xzBlockHeader struct {
	dictionary int
	// filters are undone in this order, after the compression.
	filters []undoFunc
}

func parseXZBlockHeader(fields []byte, maxPlain uint64) (header xzBlockHeader, _ error) {
	filters, err := xzFilters(fields)
	if err != nil {
		return header, err
	}
	slices.Reverse(filters)
	if header.dictionary, err = filters[0].dictionary(maxPlain); err != nil {
		return header, err
	}
	for _, filter := range filters[1:] {
		undo, err := filter.inverse()
		if err != nil {
			return header, err
		}
		header.filters = append(header.filters, undo)
	}
	return header, nil
}

// dictionary returns the memory that a block's last filter needs, which must be the compression.
func (f xzFilter) dictionary(maxPlain uint64) (int, error) {
	if f.id != filterLZMA2 || len(f.properties) != 1 {
		return 0, errUnsupported("the xz filter %#x", f.id)
	}
	stated, err := lzma.DecodeDictCap(f.properties[0])
	if err != nil {
		return 0, err
	}
	return dictionarySize(uint64(stated), maxPlain)
}
