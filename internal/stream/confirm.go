package stream

import (
	"context"
	"time"

	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/fault"
	"github.com/fetch/fetch/internal/retry"
	"github.com/fetch/fetch/internal/version"
	"github.com/fetch/fetch/schemes"
)

// A second look costs a round trip. A reply this small and quick does without,
// since the server had read it all before the first byte arrived.
const (
	briefSize = 256 << 10
	briefTime = 200 * time.Millisecond
)

var errRewritten = fault.New(schemes.ErrChanged, "the source changed while it was being read")

// Exposed reports that the bytes read so far could mix two versions, if the
// source was rewritten in place meanwhile.
func (s *Stream) Exposed() bool {
	switch {
	case s.Joined:
		return true
	case s.steady:
		return false
	}
	return s.pos-s.span.Offset > briefSize || s.lastByteAt.Sub(s.openedAt) > briefTime && s.pieces > 1
}

// Confirm vouches for a stream that has been read, if that takes a second look.
func (s *Stream) Confirm(ctx context.Context) error {
	if !s.Exposed() {
		return nil
	}
	return s.source.Confirm(ctx, s.Info, s.Stamp)
}

// Confirm takes a second look at a source that has been read, and fails only on
// evidence that it is no longer as first described. A look that fails says nothing.
func (src *Source) Confirm(ctx context.Context, first schemes.Info, pinned version.Stamp) error {
	if src.Judged || pinned.Tag == "" && pinned.ModTime.IsZero() {
		return nil
	}
	if !src.hasChanged(ctx, first, pinned) {
		return ctx.Err()
	}
	src.changing.Store(true)
	return errRewritten
}

// hasChanged asks twice before it believes a difference. Some servers describe
// a file differently to HEAD and GET, or give each reply a time or tag of its own.
func (src *Source) hasChanged(ctx context.Context, first schemes.Info, pinned version.Stamp) bool {
	suspect, err := src.Glance(ctx, false)
	if err != nil || !isSameResource(first, suspect) || !pinned.Superseded(src.StampOf(suspect)) {
		return false
	}
	if pinned.Fresh() && retry.Sleep(ctx, version.Unsettled(suspect)) != nil {
		return false
	}
	latest, err := src.Glance(ctx, true)
	if err != nil || !isSameResource(first, latest) {
		latest = suspect
	}
	now := src.StampOf(latest)
	heldStill := !now.Contradicts(src.StampOf(suspect))
	retimed := pinned.Settled && !pinned.ModTime.Equal(now.ModTime)
	return pinned.Superseded(now) && (heldStill || retimed)
}

// isSameResource rules out a page that says that a link has been used.
func isSameResource(first, later schemes.Info) bool { return first.MediaType == later.MediaType }

// StampOf returns the version that a response describes.
func (src *Source) StampOf(info schemes.Info) version.Stamp {
	stamp := version.Of(info)
	stamp.Place = version.Place(src.URL, info.URL)
	return stamp
}

// awaitCalm starts a source that was caught changing only once its last change
// is old enough for another to show. The writer may be at work still.
func (s *Stream) awaitCalm(ex *dispatch.Exchange) (*dispatch.Exchange, error) {
	restless := func(info schemes.Info) bool {
		brief := info.Size >= 0 && info.Size <= briefSize
		return s.source.changing.Load() && !s.source.Judged && !brief && version.Of(info).Fresh()
	}
	if !restless(ex.Info) {
		return ex, nil
	}
	ex.Close()
	err := retry.Sleep(s.ctx, version.Unsettled(ex.Info))
	if err != nil {
		return nil, err
	}
	ex, err = s.request(s.pos)
	if err == nil && restless(ex.Info) {
		return nil, fault.New(schemes.ErrChanged, "the source is still being written to")
	}
	return ex, err
}
