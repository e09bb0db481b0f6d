package archive

import (
	"encoding/binary"
	"io"
	"math/bits"
)

// The filters of an xz block. Package xz is used only for the last, since it lacks ARM64 and RISC-V.
const (
	filterDelta   = 0x03
	filterX86     = 0x04
	filterPowerPC = 0x05
	filterItanium = 0x06
	filterARM     = 0x07
	filterThumb   = 0x08
	filterSPARC   = 0x09
	filterARM64   = 0x0a
	filterRISCV   = 0x0b
	filterLZMA2   = 0x21
)

type xzFilter struct {
	id         uint64
	properties []byte
}

// An undoFunc returns what r held before a filter. It serves one block.
type undoFunc func(r io.Reader) io.Reader

// inverse returns the way to undo a filter that precedes the compression.
func (f xzFilter) inverse() (undoFunc, error) {
	if f.id == filterDelta && len(f.properties) == 1 {
		return func(r io.Reader) io.Reader { return &deltaReader{in: r, distance: f.properties[0] + 1} }, nil
	}
	decode, width := branchDecoderOf(f.id)
	if isSupported := decode != nil && (len(f.properties) == 0 || len(f.properties) == 4); !isSupported {
		return nil, errUnsupported("the xz filter %#x", f.id)
	}
	var start uint32
	if len(f.properties) > 0 {
		start = little.Uint32(f.properties)
	}
	return func(r io.Reader) io.Reader { return &branchReader{in: r, decode: decode, width: width, at: start} }, nil
}

// branchDecoderOf also returns how many bytes the decoder needs to see.
func branchDecoderOf(id uint64) (decode branchDecoder, width int) {
	switch id {
	case filterX86:
		return new(x86Branches).decode, 5
	case filterPowerPC:
		return decodePowerPC, 4
	case filterItanium:
		return decodeItanium, 16
	case filterARM:
		return decodeARM, 4
	case filterThumb:
		return decodeThumb, 4
	case filterSPARC:
		return decodeSPARC, 4
	case filterARM64:
		return decodeARM64, 4
	case filterRISCV:
		return decodeRISCV, 8
	}
	return nil, 0
}

// deltaReader adds to each byte the one at a distance before it. Positions wrap
// round the history, so a distance of 0 is 256.
type deltaReader struct {
	in           io.Reader
	history      [256]byte
	at, distance byte
}

func (d *deltaReader) Read(p []byte) (int, error) {
	n, err := d.in.Read(p)
	for i := range n {
		p[i] += d.history[d.at-d.distance]
		d.history[d.at] = p[i]
		d.at++
	}
	return n, err
}

// branchReader runs a branchDecoder along a stream.
type branchReader struct {
	in     io.Reader
	decode branchDecoder
	width  int
	at     uint32

	// ready and then waiting, which is too short to decode, are parts of buffer.
	buffer         [4 << 10]byte
	ready, waiting []byte
	err            error
}

func (b *branchReader) Read(p []byte) (int, error) {
	for len(b.ready) == 0 {
		if b.err != nil {
			return 0, b.err
		}
		b.fill()
	}
	n := copy(p, b.ready)
	b.ready = b.ready[n:]
	return n, nil
}

func (b *branchReader) fill() {
	kept := copy(b.buffer[:], b.waiting)
	n, err := b.in.Read(b.buffer[kept:])
	code, done := b.buffer[:kept+n], 0
	for len(code)-done >= b.width {
		done += b.decode(code[done:], b.at+uint32(done))
	}
	if isEnd(err) {
		done = len(code) // the last bytes were stored as they are
	}
	b.at += uint32(done)
	b.ready, b.waiting, b.err = code[:done], code[done:], err
}

// Before xz compresses a program, it can make the targets of its branches
// absolute, so that calls of one function look alike. These make them relative again.

// A branchDecoder restores the instruction that starts code, whose position is
// at. It returns the distance to the next offset at which one may start.
type branchDecoder func(code []byte, at uint32) int

var little, big = binary.LittleEndian, binary.BigEndian

// x86Branches decodes CALL and JMP. Since those may start at any byte, the
// encoder is wary of one that overlaps an opcode that it skipped.
type x86Branches struct {
	// skipped has a bit for each of the last three bytes that was such an opcode, and
	// plausible for those of them whose operand looked like a near target.
	skipped, plausible uint8
}

func (x *x86Branches) decode(code []byte, at uint32) int {
	isOpcode := code[0]&0xfe == 0xe8
	isNear := isOpcode && isSignByte(code[4])
	if wasConverted := isNear && x.plausible == 0 && bits.OnesCount8(x.skipped) <= 1; !wasConverted {
		x.skipped = push(x.skipped, isOpcode)
		x.plausible = push(x.plausible, isNear)
		return 1
	}
	next := at + 5
	target := little.Uint32(code[1:]) - next
	// The encoder kept the overlapped opcode's operand from looking near.
	overlap := 32 - 8*bits.Len8(x.skipped)
	if x.skipped != 0 && isSignByte(byte(target>>(overlap-8))) {
		target = target ^ (1<<overlap - 1) - next
	}
	little.PutUint32(code[1:], signExtend(target, 25))
	x.skipped = 0
	return 5
}

func isSignByte(b byte) bool { return b == 0 || b == 0xff }

// push adds a bit to a history of three.
func push(history uint8, bit bool) uint8 {
	history = history << 1 & 0b111
	if bit {
		history |= 1
	}
	return history
}

func signExtend(value uint32, width int) uint32 {
	return uint32(int32(value<<(32-width)) >> (32 - width))
}

// withBits returns word with the bits of mask taken from value.
func withBits(word, mask, value uint32) uint32 { return word&^mask | value&mask }

func decodePowerPC(code []byte, at uint32) int {
	word := big.Uint32(code)
	if word&0xfc000003 == 0x48000001 { // bl
		big.PutUint32(code, withBits(word, 0x03fffffc, word-at))
	}
	return 4
}

func decodeSPARC(code []byte, at uint32) int {
	word := big.Uint32(code)
	if top := word >> 22; top == 0x100 || top == 0x1ff { // a near call
		big.PutUint32(code, withBits(word, 0x3fffffff, signExtend(word-at/4, 23)))
	}
	return 4
}

func decodeARM(code []byte, at uint32) int {
	word := little.Uint32(code)
	if word>>24 == 0xeb { // BL
		little.PutUint32(code, withBits(word, 0x00ffffff, word-(at+8)/4))
	}
	return 4
}

func decodeThumb(code []byte, at uint32) int {
	high, low := little.Uint16(code), little.Uint16(code[2:])
	if high&0xf800 != 0xf000 || low&0xf800 != 0xf800 { // the halves of BL
		return 2
	}
	target := uint32(high&0x7ff)<<11 | uint32(low&0x7ff)
	target -= (at + 4) / 2
	little.PutUint16(code, 0xf000|uint16(target>>11&0x7ff))
	little.PutUint16(code[2:], 0xf800|uint16(target&0x7ff))
	return 4
}

func decodeARM64(code []byte, at uint32) int {
	word := little.Uint32(code)
	page := word>>29&3 | word>>3&0x1ffffc
	switch {
	case word>>26 == 0x25: // BL
		word = withBits(word, 0x03ffffff, word-at/4)
	case word&0x9f000000 == 0x90000000 && signExtend(page, 18) == signExtend(page, 21): // ADRP, within 512 MiB
		page = signExtend(page-at>>12, 18)
		word = withBits(word, 0x60000000, page<<29)
		word = withBits(word, 0x00ffffe0, page<<3)
	}
	little.PutUint32(code, word)
	return 4
}

// itaniumBranchSlots has, for each pair of templates, a bit for each slot that holds a branch.
var itaniumBranchSlots = [16]byte{8: 0b100, 9: 0b110, 11: 0b111, 12: 0b100, 14: 0b100}

func decodeItanium(bundle []byte, at uint32) int {
	for slot := range 3 {
		start := 5 + 41*slot
		first := min(start/8, 8) // of eight bytes that hold the slot
		shift := start - 8*first
		around := little.Uint64(bundle[first:])
		word := around >> shift
		if isBranch := itaniumBranchSlots[bundle[0]&0x1f/2]>>slot&1 != 0 && word>>37&0xf == 5 && word>>9&7 == 0; !isBranch {
			continue
		}
		target := word>>13&0xfffff | word>>36&1<<20
		target -= uint64(at / 16)
		const targetBits = 0xfffff<<13 | 1<<36
		field := target&0xfffff<<13 | target>>20&1<<36
		little.PutUint64(bundle[first:], around&^(targetBits<<shift)|field<<shift)
	}
	return 16
}

const riscvAUIPC = 0x17

func decodeRISCV(code []byte, at uint32) int {
	word := little.Uint32(code)
	switch {
	case word&0xdff == 0x0ef: // JAL that links x1 or x5
		target := word&0xf000<<5 | uint32(big.Uint16(code[2:]))<<1
		target -= at
		field := target&0x100000<<11 | target&0x7fe<<20 | target&0x800<<9 | target&0xff000
		little.PutUint32(code, word&0xfff|field)
		return 4
	case word&0x7f != riscvAUIPC:
		return 2
	case word&0xe80 == 0: // to x0 or x2
		return decodeRISCVPair(code, at)
	}
	return decodeRISCVLookalike(code)
}

// decodeRISCVPair restores an AUIPC and the instruction that uses it. They are
// stored as an AUIPC to x2 that holds the second, and then the address.
func decodeRISCVPair(code []byte, at uint32) int {
	word := little.Uint32(code)
	register := word >> 27
	if isStoredPair := word&0x3fff == 0x3100|riscvAUIPC && register != 0 && register != 2; !isStoredPair {
		return 4
	}
	target := big.Uint32(code[4:]) - at
	little.PutUint32(code, (target+0x800)&0xfffff000|register<<7|riscvAUIPC)
	little.PutUint32(code[4:], target<<20|word>>12)
	return 8
}

// decodeRISCVLookalike restores bytes that happened to look like a stored pair,
// and so were stored as a plain one.
func decodeRISCVLookalike(code []byte) int {
	first, second := little.Uint32(code), little.Uint32(code[4:])
	if second&3 != 3 || second>>15&0x1f != first>>7&0x1f {
		return 6
	}
	little.PutUint32(code, second<<12|2<<7|riscvAUIPC)
	little.PutUint32(code[4:], first&0xfffff000|second>>20)
	return 8
}
