// Package stream reads one version of a resource, and reconnects when a connection
// is cut or stalls. Its reader sees only correct bytes, or an error.
//
// It may assume that a response says truly where its body starts, and nothing about
// where that ends.
package stream

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"sync/atomic"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/lazycontext"
	"github.com/fetch/fetch/internal/base/link"
	"github.com/fetch/fetch/internal/base/pause"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/dispatch/hostlimit"
	"github.com/fetch/fetch/schemes"
)

// Unbounded is the end of a span that runs to the end of its resource.
const Unbounded = math.MaxInt64

// Span is the part of a resource that a stream reads.
type Span struct {
	// Offset is the first byte. End is past the last, or 0 for all the rest.
	Offset, End int64
	// Last, if not 0, chooses that many bytes at the end instead, or all of a shorter resource.
	Last int64
	// Pin, if not nil, is the version that the bytes must belong to.
	Pin       *version.Stamp
	Admission hostlimit.Admission
	Exclusive bool
}

// IsWhole reports that the span is all of its resource, so that a digest applies to it.
func (s Span) IsWhole() bool { return s.Offset == 0 && s.End == 0 && s.Last == 0 }

// Stream is an open span. Only Close may be called concurrently.
type Stream struct {
	// Info is what the first response said.
	Info  schemes.Info
	Stamp version.Stamp
	// Shared says that the first response's connection carries other transfers.
	Shared bool
	// Joined says that more than one response supplied the bytes.
	Joined bool
	// IsRevalidated may be set before [Stream.Revalidate], if the stream's own request came after all else was read.
	IsRevalidated bool

	// Claim, if set, is asked before the stream reads up to an offset, and
	// returns how far it may go. The stream ends where the claims do.
	Claim func(upTo int64) int64
	// Delivered, if set, is called with the count of bytes once they are read or written out.
	Delivered func(n int64)

	source *Source
	span   Span
	// ctx ends when the stream is closed. Nobody can close it until isOpen is set.
	ctx    lazycontext.Context
	isOpen bool

	body          responseBody // its offset is at or before pos
	timing        readTiming
	closed        atomic.Bool
	pos, end      int64
	reconnectedAt int64 // pos when the previous response ended
	noRanges      bool  // asking for a range has not worked
	err           error // how the stream ended
	// surplus takes a byte past the end.
	surplus [1]byte
	// kept, if not nil, has the last bytes of a resource of unknown size, which has been read to its end.
	kept *io.SectionReader
}

// Length returns how many bytes the stream has in all, or -1 if that is unknown.
func (s *Stream) Length() int64 {
	if s.kept != nil {
		return s.kept.Size()
	}
	if s.Stamp.Size < 0 {
		return -1
	}
	return s.end - s.span.Offset
}

// IsWhole is as in [Span].
func (s *Stream) IsWhole() bool { return s.span.IsWhole() }

// Joinable reports whether more responses could be joined to this one.
func (s *Stream) Joinable() bool { return s.source.HasChecksum || s.Stamp.Provable() }

// Splittable reports whether the rest could be fetched in segments.
func (s *Stream) Splittable() bool {
	hasRanges, isRemote := s.Info.Ranges && s.Stamp.Size > 0, s.Info.URL.Host() != ""
	return hasRanges && isRemote && s.Joinable()
}

// HasWaiters reports that other transfers are waiting for a connection slot at this stream's host.
func (s *Stream) HasWaiters() bool { return s.body.exchange.Load().HasWaiters() }

// Link is as in [dispatch.Exchange].
func (s *Stream) Link() link.Info { return s.body.exchange.Load().Link() }

// Position returns the offset of the next byte.
func (s *Stream) Position() int64 { return s.pos }

// MakePrimary makes a stream that was opened as [hostlimit.Extra] reconnect and retry, as any other does.
func (s *Stream) MakePrimary() { s.span.Admission = hostlimit.Queue }

// Rewind moves an unread stream to the start of the resource, if the server
// ignored the range and is sending all of it anyway.
func (s *Stream) Rewind() bool {
	if s.body.offset > 0 || s.Info.Ranges {
		return false
	}
	s.pos, s.span.Offset, s.span.End = 0, 0, 0
	s.Stamp.Digest = s.source.digestOf(s.Info) // no byte of the pinned version remains
	s.end = s.Stamp.Size
	if s.end < 0 {
		s.end = Unbounded
	}
	return true
}

// Read implements [io.Reader].
func (s *Stream) Read(p []byte) (int, error) {
	n, err := s.read(p)
	s.deliver(int64(n))
	return n, err
}

func (s *Stream) read(p []byte) (int, error) {
	if s.kept != nil {
		return s.kept.Read(p)
	}
	for len(p) > 0 && s.ready() {
		want := s.allow(int64(len(p)))
		if want == 0 {
			continue
		}
		n := s.body.read(&s.ctx, s.source.Rate, p[:want])
		s.err = s.advance(int64(n))
		if s.err == nil && n > 0 {
			return n, nil
		}
	}
	return 0, s.err
}

// ready brings the response to the stream's position, reconnecting if need be,
// and reports whether there are bytes to read.
func (s *Stream) ready() bool {
	for s.err == nil {
		switch {
		case s.ctx.Err() != nil:
			s.err = s.ctx.Err()
		case s.spanIsDone():
			s.err = io.EOF
		case s.body.err != nil:
			s.err = s.reconnect()
		case s.body.offset < s.pos:
			s.body.discard(&s.ctx, s.source.Rate, s.pos-s.body.offset)
		case s.pos == s.end:
			// Only a read past the last byte shows how the protocol ended the transfer.
			if s.body.read(&s.ctx, s.source.Rate, s.surplus[:]) > 0 {
				s.err = errOverrun(s.Stamp.Size)
			}
		default:
			return true
		}
	}
	if s.closed.Load() && errors.Is(s.err, context.Canceled) {
		s.err = fs.ErrClosed
	}
	s.body.close()
	return false
}

// spanIsDone reports the end of a span that stops short of the resource's end,
// and so need not wait for the protocol to confirm the transfer.
func (s *Stream) spanIsDone() bool {
	endsEarly := s.end != s.Stamp.Size
	return s.pos == s.end && endsEarly && !errors.Is(s.body.err, schemes.ErrChanged)
}

// allow returns how many of n bytes may be read now. Zero ends the stream.
func (s *Stream) allow(n int64) int64 {
	n = capToBurst(s.source.Rate, min(n, s.end-s.pos))
	if s.Claim != nil {
		n = s.Claim(s.pos+n) - s.pos
	}
	if n == 0 {
		s.err = io.EOF
	}
	return n
}

// advance accounts for n new bytes.
func (s *Stream) advance(n int64) error {
	if n > 0 {
		s.pos += n
		s.timing.reads++
		if s.pos-s.span.Offset <= briefSize { // a longer read is revalidated however quick it was
			s.timing.lastByteAt = time.Now()
		}
		s.source.Budget.Gain(n)
	}
	return s.source.CheckSize(s.pos - s.span.Offset)
}

func (s *Stream) deliver(n int64) {
	if n > 0 && s.Delivered != nil {
		s.Delivered(n)
	}
}

// Close releases the connection, and interrupts a read.
func (s *Stream) Close() error {
	s.closed.Store(true)
	s.ctx.Cancel(nil)
	if ex := s.body.exchange.Load(); ex != nil {
		ex.Abort()
	}
	return nil
}

// Err returns the error that ended the stream, unless that was its end.
func (s *Stream) Err() error {
	if s.err == io.EOF { //nolint:errorlint // only a bare EOF is a clean end
		return nil
	}
	return s.err
}

// Open starts reading a span.
func (src *Source) Open(ctx context.Context, span Span) (*Stream, error) {
	s := &Stream{source: src, span: span, pos: span.Offset, reconnectedAt: span.Offset, end: cmp.Or(span.End, Unbounded)}
	if span.Pin != nil {
		s.Stamp = *span.Pin
	}
	s.ctx.Parent = ctx
	if err := s.open(); err != nil {
		s.Close()
		return nil, err
	}
	s.isOpen = true
	return s, nil
}

func (s *Stream) open() error {
	ex, err := s.requestStart()
	if err == nil && s.span.Pin == nil {
		ex, err = s.reopenIfChanging(ex)
	}
	if err == nil && s.span.Pin == nil {
		ex, err = s.reopenUntilListed(ex)
	}
	if err != nil {
		return err
	}
	s.Info, s.Shared = ex.Info, ex.Shared
	s.timing.openedAt = time.Now()
	if s.span.Pin == nil {
		s.Stamp = s.source.StampOf(ex.Info)
		s.Stamp.Digest = s.source.digestOf(ex.Info)
	} else if err := s.checkVersion(ex.Info); err != nil {
		return err
	}
	// A range often comes with no digest, so that of the pin stays.
	s.Stamp.Digest = cmp.Or(s.Stamp.Digest, s.source.digestOf(ex.Info))
	if size := s.Stamp.Size; size >= 0 {
		if s.pos > 0 && s.pos >= size {
			return fault.Invalid("the range starts at byte %d, but there are only %d", s.pos, size)
		}
		s.end = min(s.end, size)
	} else if s.span.Last > 0 {
		return s.keepLast()
	}
	return s.source.CheckSize(s.Length())
}

// reopenIfChanging returns ex, unless the source changed during an earlier read and has only just changed again. It
// then waits until a further change would show in the time, and reopens. If the source is still
// changing it fails, except for a small file, which may be one that is replaced every second.
func (s *Stream) reopenIfChanging(ex *dispatch.Exchange) (*dispatch.Exchange, error) {
	isChanging := func(info schemes.Info) bool {
		wasChanging := s.source.changing.Load() && !s.source.HasChecksum
		return wasChanging && version.Of(info).Fresh()
	}
	if !isChanging(ex.Info) {
		return ex, nil
	}
	ex.Close()
	err := pause.For(&s.ctx, version.Unsettled(ex.Info))
	if err != nil {
		return nil, err
	}
	ex, err = s.requestStart()
	if err != nil {
		return nil, err
	}
	isSmall := ex.Info.Size >= 0 && ex.Info.Size <= briefSize
	if isChanging(ex.Info) && !isSmall {
		return nil, fault.New(schemes.ErrChanged, "the source is still being written to")
	}
	return ex, nil
}

// reopenUntilListed returns ex, or a later exchange, once that agrees with the listing.
func (s *Stream) reopenUntilListed(ex *dispatch.Exchange) (_ *dispatch.Exchange, err error) {
	for relistings := 0; !s.source.acceptListed(ex.Info); relistings++ {
		ex.Close() // the listing may need its connection
		if relistings == maxRelistings {
			return nil, errRewritten
		}
		if err := s.source.relist(&s.ctx, ex.Info); err != nil {
			return nil, err
		}
		if ex, err = s.requestStart(); err != nil {
			return nil, err
		}
	}
	return ex, nil
}
