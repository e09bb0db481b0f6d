package archive

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"math/bits"
	"slices"
)

const (
	deflate64Window = 64 << 10

	blockStored, blockFixed, blockDynamic = 0, 1, 2
	symbolEnd, symbolLongCopy             = 256, 285
	symbolRepeat, symbolFewZeros          = 16, 17
)

var errDeflate64 = errors.New("deflate64: a block is wrong")

// deflate64 decodes what Windows writes for a large file. It is deflate (RFC 1951)
// with a window of 64 KiB, two more distance codes, and 16 extra bits for the last
// length code. No maintained Go module exports a decoder.
type deflate64 struct {
	in bitReader
	// out is the window, followed from unread on by what Read has yet to give.
	out    []byte
	unread int

	inBlock, isLastBlock bool
	literals, distances  huffman
}

func newDeflate64(r *bufio.Reader) io.Reader { return &deflate64{in: bitReader{in: r}} }

func (d *deflate64) Read(p []byte) (int, error) {
	for d.unread == len(d.out) && d.in.err == nil {
		d.slide()
		switch {
		case d.inBlock:
			d.decodeSome()
		case d.isLastBlock:
			return 0, io.EOF
		default:
			d.startBlock()
		}
	}
	if d.in.err != nil {
		return 0, d.in.err
	}
	n := copy(p, d.out[d.unread:])
	d.unread += n
	return n, nil
}

// slide drops what no copy can reach, once there is enough to be worth the move.
func (d *deflate64) slide() {
	if len(d.out) > 4*deflate64Window {
		d.out = slices.Delete(d.out, 0, len(d.out)-deflate64Window)
		d.unread = len(d.out)
	}
}

func (d *deflate64) startBlock() {
	d.isLastBlock = d.in.take(1) == 1
	switch d.in.take(2) {
	case blockStored:
		d.readStored()
	case blockFixed:
		d.useCodes(fixedLengths())
	case blockDynamic:
		d.useCodes(d.readLengths())
	default:
		d.in.fail(errDeflate64)
	}
}

func (d *deflate64) readStored() {
	d.in.drop(d.in.count % 8)
	size := d.in.take(16)
	if d.in.take(16) != size^0xffff {
		d.in.fail(errDeflate64)
	}
	for ; size > 0 && d.in.err == nil; size-- {
		d.out = append(d.out, byte(d.in.take(8)))
	}
}

func (d *deflate64) useCodes(literals, distances []byte) {
	if d.in.err == nil {
		d.in.fail(d.literals.set(literals))
		d.in.fail(d.distances.set(distances))
		d.inBlock = true
	}
}

func fixedLengths() (literals, distances []byte) {
	return slices.Concat(run(8, 144), run(9, 112), run(7, 24), run(8, 8)), run(5, 32)
}

func run(length byte, count int) []byte { return bytes.Repeat([]byte{length}, count) }

// readLengths reads the lengths of a block's codes, which have a code of their own.
func (d *deflate64) readLengths() (literals, distances []byte) {
	literalCount := 257 + d.in.take(5)
	total := literalCount + 1 + d.in.take(5)
	code := d.readLengthCode()
	var lengths []byte
	for len(lengths) < total && d.in.err == nil {
		switch symbol := code.decode(&d.in); {
		case symbol < symbolRepeat:
			lengths = append(lengths, byte(symbol))
		case symbol == symbolRepeat && len(lengths) == 0:
			d.in.fail(errDeflate64)
		case symbol == symbolRepeat:
			lengths = append(lengths, run(lengths[len(lengths)-1], 3+d.in.take(2))...)
		case symbol == symbolFewZeros:
			lengths = append(lengths, run(0, 3+d.in.take(3))...)
		default:
			lengths = append(lengths, run(0, 11+d.in.take(7))...)
		}
	}
	if len(lengths) != total {
		d.in.fail(errDeflate64)
		return nil, nil
	}
	return lengths[:literalCount], lengths[literalCount:]
}

func (d *deflate64) readLengthCode() (code huffman) {
	order := [...]byte{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15}
	var lengths [len(order)]byte
	for _, symbol := range order[:4+d.in.take(4)] {
		lengths[symbol] = byte(d.in.take(3))
	}
	d.in.fail(code.set(lengths[:]))
	return code
}

// decodeSome stops at the block's end, or after about a window of bytes.
func (d *deflate64) decodeSome() {
	hasRoom := func() bool { return len(d.out)-d.unread < deflate64Window }
	for d.inBlock && hasRoom() {
		if d.in.err != nil {
			return
		}
		switch symbol := d.literals.decode(&d.in); {
		case symbol < symbolEnd:
			d.out = append(d.out, byte(symbol))
		case symbol == symbolEnd:
			d.inBlock = false
		case symbol < symbolLongCopy:
			d.copyBack(3 + d.readScaled(symbol-symbolEnd-1, 4))
		case symbol == symbolLongCopy:
			d.copyBack(3 + d.in.take(16))
		default:
			d.in.fail(errDeflate64)
		}
	}
}

// readScaled completes a length or a distance. After two groups of symbols that
// stand for themselves, each group takes one more extra bit.
func (d *deflate64) readScaled(symbol, group int) int {
	if symbol < 2*group {
		return symbol
	}
	extra := symbol/group - 1
	return (group+symbol%group)<<extra + d.in.take(extra)
}

func (d *deflate64) copyBack(length int) {
	distance := 1 + d.readScaled(d.distances.decode(&d.in), 2)
	from := len(d.out) - distance
	if from < 0 {
		d.in.fail(errDeflate64)
		return
	}
	// A copy may run on into its own output.
	for length > 0 {
		n := min(length, len(d.out)-from)
		d.out = append(d.out, d.out[from:from+n]...)
		length -= n
	}
}

const (
	maxCodeLength = 15
	// lengthBits is the room that a code's length takes in a table's entry.
	lengthBits = 4
)

var errHuffman = errors.New("deflate64: a code is wrong")

// bitReader reads the low bits of each byte first. After an error, its results mean nothing.
type bitReader struct {
	in    *bufio.Reader
	bits  uint64
	count int
	err   error
}

// peek returns at least the next 16 bits, with zeros for those past the end.
func (r *bitReader) peek() uint64 {
	for r.count < 16 {
		b, err := r.in.ReadByte()
		if err != nil {
			if !isEnd(err) {
				r.fail(err)
			}
			break
		}
		r.bits |= uint64(b) << r.count
		r.count += 8
	}
	return r.bits
}

// take reads a number of up to 16 bits.
func (r *bitReader) take(n int) int {
	value := r.peek() & (1<<n - 1)
	r.drop(n)
	return int(value)
}

func (r *bitReader) drop(n int) {
	if n > r.count {
		r.fail(io.ErrUnexpectedEOF)
		return
	}
	r.bits >>= n
	r.count -= n
}

// fail keeps the first error.
func (r *bitReader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// huffman maps the next bits to a symbol and the length of its code, or to zero.
type huffman []uint16

// set makes h the canonical code with those lengths (RFC 1951, section 3.2.2).
func (h *huffman) set(lengths []byte) error {
	var counts, next [maxCodeLength + 1]int
	for _, length := range lengths {
		counts[length]++
	}
	for length := 2; length <= maxCodeLength; length++ {
		next[length] = (next[length-1] + counts[length-1]) << 1
	}
	if next[maxCodeLength]+counts[maxCodeLength] > 1<<maxCodeLength {
		return errHuffman
	}
	*h = append((*h)[:0], make(huffman, 1<<slices.Max(lengths))...)
	table := *h
	for symbol, length := range lengths {
		if length == 0 {
			continue
		}
		code := bits.Reverse16(uint16(next[length])) >> (16 - length)
		next[length]++
		for i := int(code); i < len(table); i += 1 << length {
			table[i] = uint16(symbol)<<lengthBits | uint16(length)
		}
	}
	return nil
}

func (h huffman) decode(r *bitReader) int {
	entry := int(h[r.peek()&uint64(len(h)-1)])
	if entry == 0 {
		r.fail(errHuffman)
	}
	r.drop(entry & (1<<lengthBits - 1))
	return entry >> lengthBits
}
