// Package stream reads one version of a resource, and heals when a connection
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

	"golang.org/x/time/rate"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/dispatch/hostlimit"
	"github.com/fetch/fetch/schemes"
)

// Unbounded is the end of a span that runs to the end of its resource.
const Unbounded = math.MaxInt64

// Source is a resource, with the limits on reading it.
type Source struct {
	*dispatch.Transfer
	// MaxSize caps the bytes of one stream; 0 is no cap.
	MaxSize int64
	// Rate, if not nil, is shared by all the streams that it limits.
	Rate *rate.Limiter
	// HasChecksum says that a checksum will judge the whole, so parts may be
	// joined unless they are known to differ.
	HasChecksum bool
	// AlwaysRevalidate leaves out the exception for a small, old file.
	AlwaysRevalidate bool
	Blocks           *Blocks

	// listed is nil unless the source must agree with a listing.
	listed *Listed
	// changing says that the source was caught changing.
	changing atomic.Bool
}

// Fork returns the same source, with a retry budget of its own.
func (src *Source) Fork() *Source {
	return &Source{
		Transfer: src.Transfer.Fork(), MaxSize: src.MaxSize, Rate: src.Rate,
		HasChecksum: src.HasChecksum, AlwaysRevalidate: src.AlwaysRevalidate, Blocks: src.Blocks,
	}
}

// Span is the part of a resource that a stream reads.
type Span struct {
	// Offset is the first byte. End is past the last, or 0 for all the rest.
	Offset, End int64
	// Pin, if not nil, is the version that the bytes must belong to.
	Pin       *version.Stamp
	Admission hostlimit.Admission
	Exclusive bool
}

// IsWhole reports that the span is all of its resource, and so what a digest speaks of.
func (s Span) IsWhole() bool { return s.Offset == 0 && s.End == 0 }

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
	// Delivered, if set, is told of bytes once they are read or written out.
	Delivered func(n int64)

	source *Source
	span   Span
	ctx    context.Context
	cancel context.CancelFunc

	exchange atomic.Pointer[dispatch.Exchange]
	closed   atomic.Bool
	bodyAt   int64 // the offset of the exchange's next byte, at or before pos
	pos, end int64
	healedAt int64 // pos when the previous exchange ended
	unranged bool  // asking for a range has not worked
	bodyErr  error // how the exchange ended, yet to be dealt with
	err      error // how the stream ended

	// These decide whether the stream was exposed to a change.
	steady               bool
	pieces               int
	openedAt, lastByteAt time.Time
}

// Open starts reading a span.
func (src *Source) Open(ctx context.Context, span Span) (*Stream, error) {
	s := &Stream{source: src, span: span, pos: span.Offset, healedAt: span.Offset, end: span.End}
	if s.end == 0 {
		s.end = Unbounded
	}
	if span.Pin != nil {
		s.Stamp = *span.Pin
	}
	s.ctx, s.cancel = context.WithCancel(ctx)
	if err := s.open(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Stream) open() error {
	ex, err := s.request(s.pos)
	if err == nil && s.span.Pin == nil {
		ex, err = s.awaitCalm(ex)
	}
	if err == nil && s.span.Pin == nil {
		ex, err = s.awaitListed(ex)
	}
	if err != nil {
		return err
	}
	s.Info, s.Shared = ex.Info, ex.Shared
	s.steady, s.openedAt = ex.Steady, time.Now()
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
	}
	return s.source.CheckSize(s.Length())
}

// Length returns how many bytes the stream has in all, or -1 if that is unknown.
func (s *Stream) Length() int64 {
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
	return s.Info.Ranges && s.Stamp.Size > 0 && s.Joinable() && s.Info.URL.Host() != ""
}

// HasWaiters reports that other transfers are waiting for this stream's host.
func (s *Stream) HasWaiters() bool { return s.exchange.Load().HasWaiters() }

// Position returns the offset of the next byte.
func (s *Stream) Position() int64 { return s.pos }

// MakePrimary turns a spare stream into one that heals.
func (s *Stream) MakePrimary() { s.span.Admission = hostlimit.Queue }

// Rewind moves an unread stream to the start of the resource, if the server
// ignored the range and is sending all of it anyway.
func (s *Stream) Rewind() bool {
	if s.bodyAt > 0 || s.Info.Ranges {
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
	for len(p) > 0 && s.ready() {
		want := s.allow(int64(len(p)))
		if want == 0 {
			continue
		}
		n := s.readBody(p[:want])
		s.err = s.advance(int64(n))
		if s.err == nil && n > 0 {
			return n, nil
		}
	}
	return 0, s.err
}

// ready brings the exchange to the stream's position, healing it if need be,
// and reports whether there are bytes to read.
func (s *Stream) ready() bool {
	for s.err == nil {
		switch {
		case s.ctx.Err() != nil:
			s.err = s.ctx.Err()
		case s.spanIsDone():
			s.err = io.EOF
		case s.bodyErr != nil:
			s.err = s.heal()
		case s.bodyAt < s.pos:
			s.skip()
		case s.pos == s.end:
			s.confirmEnd()
		default:
			return true
		}
	}
	if s.closed.Load() && errors.Is(s.err, context.Canceled) {
		s.err = fs.ErrClosed
	}
	if ex := s.exchange.Load(); ex != nil {
		ex.Close()
	}
	return false
}

// spanIsDone reports the end of a span that stops short of the resource's own,
// and so has no verdict to wait for.
func (s *Stream) spanIsDone() bool {
	return s.pos == s.end && s.end != s.Stamp.Size && !errors.Is(s.bodyErr, schemes.ErrChanged)
}

// allow returns how many of n bytes may be read now. Zero ends the stream.
func (s *Stream) allow(n int64) int64 {
	n = min(n, s.end-s.pos)
	if s.source.Rate != nil {
		n = min(n, int64(s.source.Rate.Burst()))
	}
	if s.Claim != nil {
		n = s.Claim(s.pos+n) - s.pos
	}
	if n == 0 {
		s.err = io.EOF
	}
	return n
}

func (s *Stream) readBody(p []byte) int {
	n, err := s.exchange.Load().Read(p)
	s.bodyAt += int64(n)
	s.bodyErr = err
	if limitErr := Throttle(s.ctx, s.source.Rate, n); limitErr != nil {
		s.bodyErr = limitErr
	}
	return n
}

// advance accounts for n new bytes.
func (s *Stream) advance(n int64) error {
	if n > 0 {
		s.pos += n
		s.pieces++
		s.lastByteAt = time.Now()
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
	s.cancel()
	if ex := s.exchange.Load(); ex != nil {
		ex.Close()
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
