package archive

import (
	"bufio"
	"bytes"
	"io"
	"math"
	"math/bits"

	"github.com/ulikunitz/xz/lzma"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/base/fault"
)

const (
	// maxDictionary is four times what xz -9 asks for.
	maxDictionary = 256 << 20
	unknownSize   = math.MaxUint64

	// lzmaPropertiesSize covers a byte of parameters, and the dictionary's size.
	lzmaPropertiesSize = 5
)

// dictionarySize returns the memory for a stream of at most maxPlain bytes, which cannot use more.
func dictionarySize(stated, maxPlain uint64) (int, error) {
	size := max(min(stated, maxPlain), lzma.MinDictCap)
	if size > maxDictionary {
		return 0, fault.New(fetch.ErrTooLarge, "an xz or LZMA dictionary of %d bytes is over the limit of %d", size, maxDictionary)
	}
	return int(size), nil
}

// isLZMA recognises a .lzma file, which has no magic, by the values that encoders write.
func isLZMA(start []byte) bool {
	const maxParameters, maxSize = 9*5*5 - 1, 1 << 40
	if hasHeader := len(start) > lzma.HeaderLen && start[0] <= maxParameters && start[lzma.HeaderLen] == 0; !hasHeader {
		return false
	}
	dictionary, size := little.Uint32(start[1:]), little.Uint64(start[lzmaPropertiesSize:])
	isRound := dictionary>>bits.TrailingZeros32(dictionary) <= 3 || dictionary%(1<<20) == 0
	return isRound && dictionary >= lzma.MinDictCap && (size == unknownSize || size > 0 && size < maxSize)
}

func openLZMA(r *bufio.Reader) (io.Reader, error) {
	header, err := take(r, lzma.HeaderLen)
	if err != nil {
		return nil, err
	}
	return newLZMA(r, header[:lzmaPropertiesSize], little.Uint64(header[lzmaPropertiesSize:]))
}

// openZipLZMA reads the header of a zip's member: a version, and the properties after their size.
func openZipLZMA(r *bufio.Reader, size uint64) (io.Reader, error) {
	header, err := take(r, 4+lzmaPropertiesSize)
	if err != nil {
		return nil, err
	}
	return newLZMA(r, header[4:], size)
}

func newLZMA(r *bufio.Reader, properties []byte, size uint64) (io.Reader, error) {
	dictionary, err := dictionarySize(uint64(little.Uint32(properties[1:])), size)
	if err != nil {
		return nil, err
	}
	header := little.AppendUint32([]byte{properties[0]}, uint32(dictionary))
	// Package lzma takes the header by Read, and the rest by ReadByte.
	plain, err := lzma.NewReader(struct {
		io.Reader
		io.ByteReader
	}{io.MultiReader(bytes.NewReader(little.AppendUint64(header, size)), r), r})
	return plain, unexpectedEOF(err)
}
