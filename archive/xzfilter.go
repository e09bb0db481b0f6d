package archive

import "io"

// The filters of an xz block. Package lzma has only the last. The Go ports of XZ
// Embedded lack ARM64 and RISC-V, export no filter, and read past a stream's end.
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

// undo returns what r held before a filter that precedes the compression.
func (f xzFilter) undo(r io.Reader) (io.Reader, error) {
	if f.id == filterDelta && len(f.properties) == 1 {
		return &deltaReader{in: r, distance: f.properties[0] + 1}, nil
	}
	decode, width := branchDecoderOf(f.id)
	if isSupported := decode != nil && (len(f.properties) == 0 || len(f.properties) == 4); !isSupported {
		return nil, errUnsupported("the xz filter %#x", f.id)
	}
	b := &branchReader{in: r, decode: decode, width: width}
	if len(f.properties) > 0 {
		b.at = little.Uint32(f.properties)
	}
	return b, nil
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
