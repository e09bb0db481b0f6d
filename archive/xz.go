package archive

import (
	"bufio"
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

// xzStream reads the framing of one xz stream, and leaves its blocks to package
// lzma. Package xz would allocate whatever dictionary a block asks for, and take
// a stream that is cut between blocks for a whole one.
type xzStream struct {
	in    *counter
	flags []byte
	check hash.Hash // nil if the stream has none
	// maxPlain is the size of the content, if a zip states it.
	maxPlain uint64

	block                 io.Reader // nil between blocks
	blockStart, plainSize int64

	// records digests what the index must say, so that blocks cost no memory.
	records hash.Hash
	blocks  uint64
}

func openXZ(r *bufio.Reader) (io.Reader, error) { return newXZ(r, unknownSize) }

func newXZ(r io.Reader, maxPlain uint64) (io.Reader, error) {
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
	case checkCRC32:
		x.check = crc32.NewIEEE()
	case checkCRC64:
		x.check = crc64.New(crc64.MakeTable(crc64.ECMA))
	case checkSHA256:
		x.check = sha256.New()
	default:
		return nil, errUnsupported("the xz check %#x", x.flags)
	}
	return x, nil
}

func (x *xzStream) Read(p []byte) (int, error) {
	if x.block == nil {
		return 0, x.startBlock()
	}
	n, err := x.block.Read(p)
	x.plainSize += int64(n)
	if x.check != nil {
		x.check.Write(p[:n])
	}
	if isEnd(err) {
		err = x.endBlock()
	}
	return n, err
}

// startBlock returns [io.EOF] if the index and the footer come instead.
func (x *xzStream) startBlock() error {
	x.blockStart, x.plainSize = x.in.count, 0
	words, err := take(x.in, 1)
	if err != nil {
		return err
	}
	if words[0] == 0 {
		return x.endStream()
	}
	rest, err := take(x.in, int(words[0])*4+3)
	if err != nil {
		return err
	}
	if !endsInCRC(slices.Concat(words, rest)) {
		return errXZFrame
	}
	x.block, err = openXZBlock(x.in, rest[:len(rest)-crc32.Size], x.maxPlain)
	return err
}

func (x *xzStream) endBlock() error {
	var sum []byte
	if x.check != nil {
		sum = x.check.Sum(nil)
		x.check.Reset()
	}
	if len(sum) < sha256.Size {
		slices.Reverse(sum) // a CRC is stored with its low byte first
	}
	size := x.in.count - x.blockStart
	err := x.expect(append(alignment(size), sum...), errXZCheck)
	if err != nil {
		return err
	}
	x.records.Write(binary.AppendUvarint(nil, uint64(size)+uint64(len(sum))))
	x.records.Write(binary.AppendUvarint(nil, uint64(x.plainSize)))
	x.blocks++
	x.block = nil
	return nil
}

func (x *xzStream) endStream() error {
	err := x.checkIndex()
	if err != nil {
		return err
	}
	indexWords := uint32((x.in.count-x.blockStart)/4 - 1)
	fields := append(little.AppendUint32(nil, indexWords), x.flags...)
	sum := little.AppendUint32(nil, crc32.ChecksumIEEE(fields))
	err = x.expect(slices.Concat(sum, fields, []byte(xzFooterMagic)), errXZFrame)
	if err != nil {
		return err
	}
	return io.EOF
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

// openXZBlock undoes a block's filters, of which the last is the compression.
func openXZBlock(packed io.Reader, header []byte, maxPlain uint64) (io.Reader, error) {
	filters, err := xzFilters(header)
	if err != nil {
		return nil, err
	}
	slices.Reverse(filters)
	plain, err := openLZMA2(packed, filters[0], maxPlain)
	for _, filter := range filters[1:] {
		if err == nil {
			plain, err = filter.undo(plain)
		}
	}
	return plain, err
}

func openLZMA2(packed io.Reader, filter xzFilter, maxPlain uint64) (io.Reader, error) {
	if filter.id != filterLZMA2 || len(filter.properties) != 1 {
		return nil, errUnsupported("the xz filter %#x", filter.id)
	}
	stated, err := lzma.DecodeDictCap(filter.properties[0])
	if err != nil {
		return nil, err
	}
	size, err := dictionarySize(uint64(stated), maxPlain)
	if err != nil {
		return nil, err
	}
	return lzma.Reader2Config{DictCap: size}.NewReader2(packed)
}
