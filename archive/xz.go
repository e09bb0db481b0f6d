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

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/base/fault"
)

const (
	// maxDictionary is four times what xz -9 asks for.
	maxDictionary = 256 << 20

	xzMagic, xzFooterMagic = "\xfd7zXZ\x00", "YZ"
	xzHeaderSize           = 12 // the footer's too

	checkNone, checkCRC32, checkCRC64, checkSHA256 = 0x00, 0x01, 0x04, 0x0a
	// A block's flags. The other bits are for more filters, or reserved.
	hasPackedSize, hasPlainSize = 0x40, 0x80
	filterLZMA2                 = 0x21
)

var (
	errXZFrame   = errors.New("xz: a header, index or footer is wrong")
	errXZCheck   = errors.New("xz: a block fails its check")
	errXZFeature = fault.New(errors.ErrUnsupported, "the xz stream uses an unknown filter or check")
)

// xzStream reads the framing of one xz stream, and leaves its blocks to package
// lzma. Package xz would allocate whatever dictionary a block asks for, and take
// a stream that is cut between blocks for a whole one.
type xzStream struct {
	in    *counter
	flags []byte
	check hash.Hash // nil if the stream has none

	block                 io.Reader // nil between blocks
	blockStart, plainSize int64

	// records digests what the index must say, so that blocks cost no memory.
	records hash.Hash
	blocks  uint64
}

func openXZ(r *bufio.Reader) (io.Reader, error) {
	x := &xzStream{in: &counter{Reader: r}, records: sha256.New()}
	header, err := x.take(xzHeaderSize)
	if err != nil {
		return nil, err
	}
	if !endsInCRC(header[len(xzMagic):]) {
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
		return nil, errXZFeature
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
	words, err := x.take(1)
	if err != nil {
		return err
	}
	if words[0] == 0 {
		return x.endStream()
	}
	rest, err := x.take(int(words[0])*4 + 3)
	if err != nil {
		return err
	}
	if !endsInCRC(slices.Concat(words, rest)) {
		return errXZFrame
	}
	dictionary, err := dictionarySize(rest[0], rest[1:len(rest)-crc32.Size])
	if err != nil {
		return err
	}
	x.block, err = lzma.Reader2Config{DictCap: dictionary}.NewReader2(x.in)
	return err
}

// dictionarySize reads a block's header. It skips the sizes, which the index repeats.
func dictionarySize(flags byte, fields []byte) (int, error) {
	for _, flag := range []byte{hasPackedSize, hasPlainSize} {
		if flags&flag != 0 {
			_, n := binary.Uvarint(fields)
			fields = fields[max(n, 0):]
		}
	}
	properties, isLZMA2 := bytes.CutPrefix(fields, []byte{filterLZMA2, 1})
	if !isLZMA2 || len(properties) == 0 || flags&^(hasPackedSize|hasPlainSize) != 0 {
		return 0, errXZFeature
	}
	size, err := lzma.DecodeDictCap(properties[0])
	if size > maxDictionary {
		return 0, fault.New(fetch.ErrTooLarge, "an xz dictionary of %d bytes is over the limit of %d", size, maxDictionary)
	}
	return int(size), err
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
	want := append(alignment(size), sum...)
	got, err := x.take(len(want))
	if err != nil {
		return err
	}
	if !bytes.Equal(got, want) {
		return errXZCheck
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
	fields := append(binary.LittleEndian.AppendUint32(nil, indexWords), x.flags...)
	sum := binary.LittleEndian.AppendUint32(nil, crc32.ChecksumIEEE(fields))
	err = x.expect(slices.Concat(sum, fields, []byte(xzFooterMagic)))
	if err != nil {
		return err
	}
	return io.EOF
}

// checkIndex reads on from the zero that starts the index.
func (x *xzStream) checkIndex() error {
	count := binary.AppendUvarint(nil, x.blocks)
	err := x.expect(count)
	if err != nil {
		return err
	}
	crc, records := crc32.NewIEEE(), sha256.New()
	crc.Write(append([]byte{0}, count...))
	for numbers := 2 * x.blocks; numbers > 0; {
		digit, err := x.take(1)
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
	return x.expect(binary.LittleEndian.AppendUint32(padding, crc.Sum32()))
}

func (x *xzStream) take(n int) ([]byte, error) {
	data := make([]byte, n)
	_, err := io.ReadFull(x.in, data)
	if isEnd(err) {
		err = io.ErrUnexpectedEOF
	}
	return data, err
}

func (x *xzStream) expect(want []byte) error {
	got, err := x.take(len(want))
	if err == nil && !bytes.Equal(got, want) {
		return errXZFrame
	}
	return err
}

// alignment returns the zeros that bring size to a multiple of four.
func alignment(size int64) []byte { return make([]byte, -size&3) }

func endsInCRC(data []byte) bool {
	end := len(data) - crc32.Size
	return crc32.ChecksumIEEE(data[:end]) == binary.LittleEndian.Uint32(data[end:])
}
