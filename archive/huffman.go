package archive

import (
	"bufio"
	"errors"
	"io"
	"math/bits"
	"slices"
)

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
