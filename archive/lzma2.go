package archive

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"

	"github.com/ulikunitz/xz/lzma"
)

var errLZMA2Chunk = errors.New("xz: a chunk's header is wrong")

// lzma2Chunks reads LZMA2 data up to its end marker, without decoding it. Each chunk
// states its sizes, so this finds a block's end even if the block's header does not.
type lzma2Chunks struct {
	in            io.Reader
	packed, plain int64

	// header and then left more bytes are what remains of the current chunk.
	header []byte
	left   int
	isLast bool
}

// Read fills p unless the data ends, so that how far a damaged block is decoded does not depend on the network.
func (c *lzma2Chunks) Read(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var more int
		switch {
		case len(c.header) > 0:
			more = copy(p[n:], c.header)
			c.header = c.header[more:]
		case c.left > 0:
			more, err = io.ReadFull(c.in, p[n:min(n+c.left, len(p))])
			c.left, err = c.left-more, unexpectedEOF(err)
		case c.isLast:
			err = io.EOF
		default:
			err = c.startChunk()
		}
		n += more
	}
	c.packed += int64(n)
	return n, err
}

func (c *lzma2Chunks) startChunk() error {
	// The first byte gives the kind of chunk, and the top of a compressed one's plain size.
	const endMarker, lastStored, firstCompressed, firstWithProperties, sizeBits = 0x00, 0x02, 0x80, 0xc0, 0x1f
	first, err := take(c.in, 1)
	if err != nil {
		return err
	}
	kind, fieldBytes := first[0], 2
	switch {
	case kind == endMarker:
		c.header, c.isLast = first, true
		return nil
	case kind >= firstWithProperties:
		fieldBytes = 5
	case kind >= firstCompressed:
		fieldBytes = 4
	case kind > lastStored:
		return errLZMA2Chunk
	}
	fields, err := take(c.in, fieldBytes)
	if err != nil {
		return err
	}
	c.header, c.left = slices.Concat(first, fields), int(big.Uint16(fields))+1
	c.plain += int64(c.left)
	if kind >= firstCompressed {
		c.plain += int64(kind&sizeBits) << 16
		c.left = int(big.Uint16(fields[2:])) + 1
	}
	return nil
}

// fillWithStream adds the chunks to p as an xz stream of one block, with no check and
// no other filter. Package xz decodes faster than package lzma, but reads only whole streams.
func (c *lzma2Chunks) fillWithStream(p *pipe, dictionary int) error {
	flags := []byte{0, checkNone}
	blockHeader := withCRC([]byte{2, 0, filterLZMA2, 1, lzma.EncodeDictCap(int64(dictionary)), 0, 0, 0})
	if err := p.fill(io.MultiReader(bytes.NewReader(slices.Concat([]byte(xzMagic), withCRC(flags), blockHeader)), c)); err != nil {
		return err
	}
	index := binary.AppendUvarint([]byte{0, 1}, uint64(int64(len(blockHeader))+c.packed))
	index = binary.AppendUvarint(index, uint64(c.plain))
	index = withCRC(append(index, alignment(int64(len(index)))...))
	return p.fill(bytes.NewReader(slices.Concat(alignment(c.packed), index, xzFooter(int64(len(index)), flags))))
}

func withCRC(data []byte) []byte {
	return little.AppendUint32(slices.Clip(data), crc32.ChecksumIEEE(data))
}
