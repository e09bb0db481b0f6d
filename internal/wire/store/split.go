package store

import (
	"bufio"
	"bytes"
	"io"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
)

const (
	// minPart is above what any store demands, and a multiple of what each wants.
	minPart = 8 << 20
	maxPart = 1 << 30
	// A source of unknown length doubles its parts each time that it has used this share of them.
	growthSteps = 10
)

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
	source *bufio.Reader
	// size is the source's, or -1.
	size     int64
	maxParts int
	// count and offset are of the parts so far.
	count  int
	offset int64
}

func newSplitter(source io.Reader, size int64, maxParts int) (*splitter, error) {
	s := &splitter{source: bufio.NewReader(source), size: size, maxParts: maxParts}
	if size > int64(maxParts)*maxPart {
		return nil, s.tooLarge()
	}
	return s, nil
}

func (s *splitter) tooLarge() error {
	return fault.New(schemes.ErrTooLarge, "the upload is over the limit of %d parts of at most %d GiB", s.maxParts, maxPart>>30)
}

// partSize is that of the next part.
func (s *splitter) partSize() int64 {
	if s.size < 0 {
		return min(int64(minPart)<<(s.count*growthSteps/s.maxParts), maxPart)
	}
	const unit = 1 << 20
	span := int64(s.maxParts) * unit
	return max(minPart, (s.size+span-1)/span*unit)
}

// next reads a part, into reuse if that is large enough. A part is marked as the
// last only after a clean end of the source.
func (s *splitter) next(reuse []byte) (Part, error) {
	if s.count == s.maxParts {
		return Part{}, s.tooLarge()
	}
	size := s.partSize()
	expected := size
	if s.size >= 0 {
		expected = min(size, s.size)
	}
	if room := int(expected) + bytes.MinRead; cap(reuse) < room {
		reuse = make([]byte, 0, room)
	}
	buffer := bytes.NewBuffer(reuse[:0])
	_, err := buffer.ReadFrom(io.LimitReader(s.source, size))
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
