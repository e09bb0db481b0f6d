package stream

import (
	"cmp"
	"context"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/pause"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/schemes"
)

// Open starts reading a span.
func (src *Source) Open(ctx context.Context, span Span) (*Stream, error) {
	s := &Stream{source: src, span: span, pos: span.Offset, reconnectedAt: span.Offset, end: cmp.Or(span.End, Unbounded)}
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
	err := pause.For(s.ctx, version.Unsettled(ex.Info))
	if err != nil {
		return nil, err
	}
	ex, err = s.request(s.pos)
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
		if err := s.source.relist(s.ctx, ex.Info); err != nil {
			return nil, err
		}
		if ex, err = s.request(s.pos); err != nil {
			return nil, err
		}
	}
	return ex, nil
}
