package stream

import (
	"context"
	"errors"
	"io"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/spool"
	"github.com/fetch/fetch/internal/dispatch"
)

// This file reads the last bytes of a resource. Where they start follows from the size
// in the very response that gives them, so it is right even for a file that grows.

const (
	// maxSkip is the most bytes that are read and dropped, to save a request.
	maxSkip = 256 << 10
	// maxSeeks is how often the last bytes are asked for again, if a response starts in the wrong place.
	maxSeeks = 3
	// maxRingInMemory is the most last bytes that wait in memory, and not in a temporary file.
	maxRingInMemory = 4 << 20
)

// requestStart makes the exchange that the stream starts with. For the last bytes, it also moves the stream to where they start.
func (s *Stream) requestStart() (*dispatch.Exchange, error) {
	if s.span.Last == 0 {
		return s.request(s.pos)
	}
	ex, err := s.requestNearEnd()
	for seeks := 0; err == nil; seeks++ {
		start := max(ex.Info.Size-s.span.Last, 0)
		maySeek := ex.Info.Ranges || ex.Info.Header.Get("Accept-Ranges") == "bytes" // some servers take no suffix, but other ranges
		isWorthSeeking := seeks == 0 && maySeek && start-ex.Offset > maxSkip
		if ex.Offset <= start && !isWorthSeeking {
			s.span.Offset, s.pos, s.reconnectedAt = start, start, start
			return ex, nil
		}
		ex.Close()
		if seeks == maxSeeks {
			return nil, errRewritten
		}
		ex, err = s.request(start)
	}
	return nil, err
}

// requestNearEnd asks a web server for the last bytes as such, and any other for those that are the last by its description.
func (s *Stream) requestNearEnd() (*dispatch.Exchange, error) {
	if !s.source.Traits().HTTPSemantics {
		var guess int64
		if !s.source.Traits().OneTimeLinks {
			info, _ := s.source.Probe(&s.ctx) // without a size, the response gives one
			guess = max(info.Size-s.span.Last, 0)
		}
		return s.request(guess)
	}
	ex, err := s.source.Transfer.Open(&s.ctx, dispatch.RequestOptions{Last: s.span.Last, Admission: s.span.Admission, Exclusive: s.span.Exclusive})
	if errors.Is(err, errors.ErrUnsupported) { // as for an empty file
		return s.request(0)
	}
	if err == nil {
		s.body.reset(ex)
	}
	return ex, err
}

// keepLast reads a resource of unknown size to its end, and has the stream give what it kept of that.
func (s *Stream) keepLast() error {
	kept := &ring{size: s.span.Last, store: new(memory)}
	if kept.size > maxRingInMemory {
		file, err := spool.New()
		if err != nil {
			return err
		}
		context.AfterFunc(&s.ctx, func() { file.Close() })
		kept.store = file
	}
	if _, err := s.WriteTo(kept); err != nil {
		return err
	}
	s.kept = io.NewSectionReader(kept, 0, min(kept.written, kept.size))
	return nil
}

// writeKept is [Stream.WriteTo] after keepLast.
func (s *Stream) writeKept(w io.Writer) (int64, error) {
	n, err := io.Copy(w, s.kept)
	s.deliver(n)
	return n, fault.Local(err)
}

// ring keeps the last size bytes that are written to it.
type ring struct {
	size, written int64
	store         interface {
		io.ReaderAt
		io.WriterAt
	}
}

func (r *ring) Write(p []byte) (int, error) {
	n, err := r.wrapAround(r.store.WriteAt, p, r.written)
	r.written += int64(n)
	return n, err
}

// ReadAt counts from the oldest byte that is kept. p must not reach past the newest.
func (r *ring) ReadAt(p []byte, offset int64) (int, error) {
	return r.wrapAround(r.store.ReadAt, p, max(r.written-r.size, 0)+offset)
}

// wrapAround reads or writes p at a position in all that was written, piece by piece.
func (r *ring) wrapAround(do func([]byte, int64) (int, error), p []byte, position int64) (done int, err error) {
	for done < len(p) && err == nil {
		at := (position + int64(done)) % r.size
		var n int
		n, err = do(p[done:][:min(int64(len(p)-done), r.size-at)], at)
		done += n
	}
	return done, err
}

// memory stands in for a file that is written without gaps.
type memory []byte

func (m *memory) WriteAt(p []byte, offset int64) (int, error) {
	*m = append(*m, p[copy((*m)[offset:], p):]...)
	return len(p), nil
}

func (m *memory) ReadAt(p []byte, offset int64) (int, error) { return copy(p, (*m)[offset:]), nil }
