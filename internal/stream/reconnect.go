package stream

import (
	"context"
	"errors"
	"io"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/dispatch/hostlimit"
	"github.com/fetch/fetch/schemes"
)

// ErrNoRanges is the error of an extra stream whose server does not serve ranges.
var ErrNoRanges = errors.New("the server does not honour ranges")

// UnjoinableError is a cut that cannot be resumed, since nothing could prove
// that more bytes would belong to the same version.
type UnjoinableError struct{ Cut error }

func (e *UnjoinableError) Error() string {
	return e.Cut.Error() + ", and the server names no version by which to continue safely"
}

// Unwrap makes the error match [schemes.ErrChanged] as well as its cause.
func (e *UnjoinableError) Unwrap() []error { return []error{schemes.ErrChanged, e.Cut} }

// request makes an exchange whose body starts at or before offset.
func (s *Stream) request(offset int64) (*dispatch.Exchange, error) {
	opts := dispatch.RequestOptions{Admission: s.span.Admission, Exclusive: s.span.Exclusive}
	opts.Joining = s.span.Pin != nil || s.body.exchange.Load() != nil
	if !s.noRanges {
		opts.Offset = offset
		if s.Stamp.Strong {
			opts.Version = s.Stamp.Tag
		}
		if s.span.End > 0 {
			opts.Length = s.end - offset
		}
	}
	ex, err := s.source.Transfer.Open(s.requestContext(), opts)
	isExtra := s.span.Admission == hostlimit.Extra
	if err == nil {
		isUseful := ex.Info.Ranges || !isExtra
		if ex.Offset <= offset && isUseful {
			s.body.reset(ex)
			ex.Info.Ranges = ex.Info.Ranges && !s.noRanges
			return ex, nil
		}
		ex.Close()
		if s.span.Pin != nil && s.Stamp.Contradicts(s.source.StampOf(ex.Info)) {
			return nil, s.checkVersion(ex.Info)
		}
		err = &schemes.StatusError{Message: "the server sent another part than was asked for", Kind: errors.ErrUnsupported}
	}
	askedForRange := opts.Offset != 0 || opts.Length != 0
	switch {
	case !errors.Is(err, errors.ErrUnsupported) || !askedForRange:
		return nil, err
	case isExtra:
		return nil, ErrNoRanges
	}
	s.noRanges = true
	return s.request(offset)
}

// requestContext spares the first request the cost of the stream's own context. Close aborts that request itself.
func (s *Stream) requestContext() context.Context {
	if s.isOpen {
		return &s.ctx
	}
	return s.ctx.Parent
}

// checkVersion returns an error unless the bytes of a response with that info may be joined to the stream's.
func (s *Stream) checkVersion(info schemes.Info) error {
	switch now := s.source.StampOf(info); {
	case s.Stamp.Contradicts(now):
		if s.Stamp.Settled {
			s.source.changing.Store(true)
		}
		return errRewritten
	case s.Stamp.Proves(now), s.source.HasChecksum:
		return nil
	case s.Stamp.Location != now.Location:
		return fault.New(schemes.ErrChanged, "the source changed: its URL now leads to another file")
	case s.holdsNothing():
		return nil
	}
	return fault.New(schemes.ErrChanged, "the source may have changed: the server no longer names the same version")
}

// holdsNothing reports that there is no byte yet to which others would be joined.
func (s *Stream) holdsNothing() bool { return s.span.Pin == nil && s.pos == s.span.Offset }

// reconnect deals with the end of an exchange. It returns io.EOF if the stream is
// complete, and nil once another exchange has taken over.
func (s *Stream) reconnect() error {
	ex := s.body.exchange.Load()
	cut := s.checkComplete(s.body.err)
	if cut == nil {
		return io.EOF
	}
	if errors.Is(cut, schemes.ErrChanged) {
		s.source.changing.Store(true)
	}
	cut = ex.Explain(cut)
	ex.Close()
	isShortRange := s.isShortRange(ex)
	switch {
	case s.ctx.Err() != nil:
		return s.ctx.Err()
	case !fault.IsTransient(cut), s.span.Admission == hostlimit.Extra && !isShortRange:
		return cut
	case !s.Joinable() && s.pos > s.span.Offset:
		return &UnjoinableError{Cut: cut}
	}
	if !isShortRange {
		if err := s.source.Retry(&s.ctx, cut); err != nil {
			return err
		}
	}
	// With every byte here and no confirmation, the last is asked for again.
	ex, err := s.request(min(s.pos, max(s.end-1, 0)))
	if err != nil {
		return err
	}
	s.Joined = s.Joined || s.pos > s.span.Offset
	return s.checkVersion(ex.Info)
}

// checkComplete returns why a body that ended with err is not the whole, or nil.
func (s *Stream) checkComplete(err error) error {
	size := s.Stamp.Size
	ended, unconfirmed := err == io.EOF, errors.Is(err, schemes.ErrUnconfirmed) //nolint:errorlint // only a bare EOF is a clean end
	// Without a size, the end must be confirmed by the protocol or by a checksum.
	endIsTrusted := ended || unconfirmed && s.source.HasChecksum
	hasAllAnnounced := s.body.offset >= s.body.exchange.Load().Info.Size
	switch {
	case (ended || unconfirmed) && s.body.offset == size:
		return nil
	case size < 0 && endIsTrusted && hasAllAnnounced:
		if s.body.offset >= s.pos {
			return nil
		}
		if s.holdsNothing() {
			return fault.Invalid("the range starts at byte %d, but there are only %d", s.pos, s.body.offset)
		}
	case unconfirmed && size < 0:
		return fault.New(io.ErrUnexpectedEOF, "the transfer may have been cut after %d bytes: %v", s.body.offset, err)
	case !ended && !errors.Is(err, io.ErrUnexpectedEOF):
		return fault.Cut(err)
	}
	if size < 0 {
		return fault.New(io.ErrUnexpectedEOF, "the transfer was cut after %d bytes", s.body.offset)
	}
	return fault.New(io.ErrUnexpectedEOF, "the transfer was cut after %d of %d bytes", s.body.offset, size)
}

// isShortRange reports that the response was meant to hold only a part of the range, which is no failure.
func (s *Stream) isShortRange(ex *dispatch.Exchange) bool {
	advanced := s.pos > s.reconnectedAt
	s.reconnectedAt = s.pos
	isRange := ex.Info.Ranges && ex.Info.Header.Get("Content-Range") != ""
	return advanced && isRange && s.body.err == io.EOF //nolint:errorlint // as above
}

func errOverrun(size int64) error {
	return fault.New(schemes.ErrChanged, "more than the announced %d bytes arrived: the source changed, or its size was given wrongly", size)
}
