package store

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"sync"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
)

const (
	// minPart is above what any store demands, and a multiple of what each wants.
	minPart = 8 << 20
	maxPart = 1 << 30
)

// usualBuffer has room for a part of the usual size.
type usualBuffer [minPart + bytes.MinRead]byte

// usualBuffers hands one upload's memory to the next. As garbage, it would double what a run holds.
var usualBuffers = sync.Pool{New: func() any { return new(usualBuffer) }}

func newBuffer(room int) []byte {
	if room == len(usualBuffer{}) {
		return usualBuffers.Get().(*usualBuffer)[:0]
	}
	return make([]byte, 0, room)
}

// recycle takes a buffer that nothing reads any more.
func recycle(buffer []byte) {
	if cap(buffer) == len(usualBuffer{}) {
		usualBuffers.Put((*usualBuffer)(buffer[:cap(buffer)]))
	}
}

// Sizing says how a store wants an upload cut into parts. Only MaxParts is required.
type Sizing struct {
	MaxParts int
	// Size is that of a part, unless the source is too long for that. The default is 8 MiB.
	Size int64
	// A source of unknown length gets Equal parts of that size, and then they double after each
	// Step of parts, up to 1 GiB. Both default to a tenth of MaxParts.
	Equal, Step int
	// Advice, if not empty, says in an error how to upload more.
	Advice string
}

func (s Sizing) withDefaults() Sizing {
	tenth := max(s.MaxParts/10, 1)
	s.Size, s.Equal, s.Step = cmp.Or(s.Size, minPart), cmp.Or(s.Equal, tenth), cmp.Or(s.Step, tenth)
	return s
}

func (s Sizing) largest() int64 { return max(s.Size, maxPart) }

// OfStream returns the size of a part, counting from 1, of a source of unknown length.
func (s Sizing) OfStream(number int) int64 {
	const maxDoublings = 10
	s = s.withDefaults()
	if number <= s.Equal {
		return s.Size
	}
	return min(s.Size<<min(1+(number-1-s.Equal)/s.Step, maxDoublings), s.largest())
}

// Part is a piece of an upload.
type Part struct {
	// Number counts from 1.
	Number int
	Offset int64
	Data   []byte
	IsLast bool
}

// splitter cuts a source into as small parts as the store's count allows.
type splitter struct {
	Sizing
	source *bufio.Reader
	// length is the source's, or -1.
	length int64
	// count and offset are of the parts so far.
	count  int
	offset int64
}

func newSplitter(source io.Reader, length int64, sizing Sizing) (*splitter, error) {
	s := &splitter{Sizing: sizing.withDefaults(), source: bufio.NewReader(source), length: length}
	if length > int64(s.MaxParts)*s.largest() {
		return nil, s.tooLarge(s.largest())
	}
	return s, nil
}

func (s *splitter) tooLarge(partSize int64) error {
	text := fmt.Sprintf("the upload is over the limit of %d parts of at most %d MiB", s.MaxParts, partSize>>20)
	if s.Advice != "" {
		text += "; " + s.Advice
	}
	return fault.New(schemes.ErrTooLarge, "%s", text)
}

// partSize is that of the next part.
func (s *splitter) partSize() int64 {
	if s.length < 0 {
		return s.OfStream(s.count + 1)
	}
	const unit = 1 << 20
	span := int64(s.MaxParts) * unit
	return max(s.Size, (s.length+span-1)/span*unit)
}

// next reads a part, into reuse if that is large enough. A part is marked as the
// last only after a clean end of the source.
func (s *splitter) next(reuse []byte) (Part, error) {
	if s.count == s.MaxParts {
		return Part{}, s.tooLarge(s.OfStream(s.count))
	}
	size := s.partSize()
	buffer, err := s.read(reuse, size)
	if err == nil && int64(buffer.Len()) < size {
		err = io.EOF
	}
	if err == nil {
		_, err = s.source.Peek(1)
	}
	isLast := err == io.EOF //nolint:errorlint // only a bare EOF is a clean end
	if err != nil && !isLast {
		return Part{}, err
	}
	s.count++
	part := Part{Number: s.count, Offset: s.offset, Data: buffer.Bytes(), IsLast: isLast}
	s.offset += int64(len(part.Data))
	return part, nil
}

// read reads up to size bytes. It makes room for a whole part only once a source has proved not to be short.
func (s *splitter) read(reuse []byte, size int64) (*bytes.Buffer, error) {
	shortSource := size / 4
	buffer := bytes.NewBuffer(reuse[:0])
	if s.length < 0 && s.count == 0 {
		if n, err := buffer.ReadFrom(io.LimitReader(s.source, shortSource)); err != nil || n < shortSource {
			return buffer, err
		}
	}
	left := size - int64(buffer.Len())
	expected := left
	if s.length >= 0 {
		expected = min(left, s.length)
	}
	if room := buffer.Len() + int(expected) + bytes.MinRead; buffer.Cap() < room {
		buffer = bytes.NewBuffer(append(newBuffer(room), buffer.Bytes()...))
	}
	_, err := buffer.ReadFrom(io.LimitReader(s.source, left))
	return buffer, err
}
