package archive

import (
	"encoding/binary"
	"io"
	"slices"

	"github.com/ulikunitz/xz/lzma"
)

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
