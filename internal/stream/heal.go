package stream

import (
	"errors"
	"io"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/dispatch/hostlimit"
	"github.com/fetch/fetch/schemes"
)

// ErrNoRanges is how a spare stream declines to read from an earlier offset.
var ErrNoRanges = errors.New("the server does not honour ranges")

// UnjoinableError is a cut that cannot be healed, since nothing could prove
// that more bytes would belong to the same version.
type UnjoinableError struct{ Cut error }

func (e *UnjoinableError) Error() string {
	return e.Cut.Error() + ", and the server names no version by which to continue safely"
}

// Unwrap makes the error match [schemes.ErrChanged] as well as its cause.
func (e *UnjoinableError) Unwrap() []error { return []error{schemes.ErrChanged, e.Cut} }

// request makes an exchange whose body starts at or before offset.
func (s *Stream) request(offset int64) (*dispatch.Exchange, error) {
	ask := dispatch.RequestOptions{Admission: s.span.Admission, Exclusive: s.span.Exclusive}
	ask.Joining = s.span.Pin != nil || s.exchange.Load() != nil
	if !s.unranged {
		ask.Offset = offset
		if s.Stamp.Strong {
			ask.Version = s.Stamp.Tag
		}
		if s.span.End > 0 {
			ask.Length = s.end - offset
		}
	}
	ex, err := s.source.Transfer.Open(s.ctx, ask)
	spare := s.span.Admission == hostlimit.Extra
	if err == nil {
		if ex.Offset <= offset && (ex.Info.Ranges || !spare) {
			s.exchange.Store(ex)
			s.bodyAt, s.bodyErr = ex.Offset, nil
			ex.Info.Ranges = ex.Info.Ranges && !s.unranged
			return ex, nil
		}
		ex.Close()
		if s.span.Pin != nil && s.Stamp.Contradicts(s.source.StampOf(ex.Info)) {
			return nil, s.checkVersion(ex.Info)
		}
		err = &schemes.StatusError{Message: "the server sent another part than was asked for", Kind: errors.ErrUnsupported}
	}
	switch {
	case !errors.Is(err, errors.ErrUnsupported) || ask.Offset == 0 && ask.Length == 0:
		return nil, err
	case spare:
		return nil, ErrNoRanges
	}
	s.unranged = true
	return s.request(offset)
}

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

// heal deals with the end of an exchange. It returns io.EOF if the stream is
// complete, and nil once another exchange has taken over.
func (s *Stream) heal() error {
	ex := s.exchange.Load()
	cut := s.shortfall(s.bodyErr)
	if cut == nil {
		return io.EOF
	}
	if errors.Is(cut, schemes.ErrChanged) {
		s.source.changing.Store(true)
	}
	cut = ex.Explain(cut)
	ex.Close()
	switch {
	case s.ctx.Err() != nil:
		return s.ctx.Err()
	case !fault.IsTransient(cut), s.span.Admission == hostlimit.Extra:
		return cut
	case !s.Joinable() && s.pos > s.span.Offset:
		return &UnjoinableError{Cut: cut}
	}
	// A server that ends a range early by choice has not failed.
	if !s.endedEarlyByChoice(ex) {
		if err := s.source.Retry(s.ctx, cut); err != nil {
			return err
		}
	}
	// With every byte here and no confirmation, the last is asked for again.
	ex, err := s.request(min(s.pos, max(s.end-1, 0)))
	if err != nil {
		return err
	}
	s.Joined = s.Joined || s.pos > s.span.Offset
	s.steady = ex.Steady
	return s.checkVersion(ex.Info)
}

// shortfall returns why a body that ended with err is not the whole, or nil.
func (s *Stream) shortfall(err error) error {
	size := s.Stamp.Size
	ended, unconfirmed := err == io.EOF, errors.Is(err, schemes.ErrUnconfirmed) //nolint:errorlint // only a bare EOF is a clean end
	switch {
	case (ended || unconfirmed) && s.bodyAt == size:
		return nil
	case size < 0 && (ended || unconfirmed && s.source.HasChecksum) && s.bodyAt >= s.exchange.Load().Info.Size:
		if s.bodyAt >= s.pos {
			return nil
		}
		if s.holdsNothing() {
			return fault.Invalid("the range starts at byte %d, but there are only %d", s.pos, s.bodyAt)
		}
	case unconfirmed && size < 0:
		return fault.New(io.ErrUnexpectedEOF, "the transfer may have been cut after %d bytes: %v", s.bodyAt, err)
	case !ended && !errors.Is(err, io.ErrUnexpectedEOF):
		return fault.Cut(err)
	}
	if size < 0 {
		return fault.New(io.ErrUnexpectedEOF, "the transfer was cut after %d bytes", s.bodyAt)
	}
	return fault.New(io.ErrUnexpectedEOF, "the transfer was cut after %d of %d bytes", s.bodyAt, size)
}

func (s *Stream) endedEarlyByChoice(ex *dispatch.Exchange) bool {
	advanced := s.pos > s.healedAt
	s.healedAt = s.pos
	return advanced && s.bodyErr == io.EOF && ex.Info.Ranges && ex.Info.Header.Get("Content-Range") != "" //nolint:errorlint // as above
}

// skip drops bytes that the server sent from before the stream's position.
func (s *Stream) skip() {
	buffer := smallBlocks.Get().(*[smallBlock]byte)
	defer smallBlocks.Put(buffer)
	n := min(smallBlock, s.pos-s.bodyAt)
	if s.source.Rate != nil {
		n = min(n, int64(s.source.Rate.Burst()))
	}
	s.readBody(buffer[:n])
}

// confirmEnd reads past the last byte, where a protocol gives its verdict.
func (s *Stream) confirmEnd() {
	if s.readBody(make([]byte, 1)) > 0 {
		s.err = s.overrun()
	}
}

func (s *Stream) overrun() error {
	return fault.New(schemes.ErrChanged, "more than the announced %d bytes arrived: the source changed, or its size was given wrongly", s.Stamp.Size)
}
