package stream

import (
	"context"
	"time"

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
	if src.changing.Load() && pinned.Fresh() {
		src.noteChange(first) // the writer may have gone on within the same second
		return errRewritten
	}
	if !src.hasChanged(ctx, first, pinned) {
		return ctx.Err()
	}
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
	changed := pinned.Superseded(now) && (heldStill || retimed)
	if changed {
		src.noteChange(latest)
	}
	return changed
}

// isSameResource rules out a page that says that a link has been used.
func isSameResource(first, later schemes.Info) bool { return first.MediaType == later.MediaType }

// StampOf returns the version that a response describes.
func (src *Source) StampOf(info schemes.Info) version.Stamp {
	stamp := version.Of(info)
	stamp.Place = version.Place(src.URL, info.URL)
	return stamp
}

// noteChange records that the source was caught changing into what info describes.
func (src *Source) noteChange(info schemes.Info) {
	src.changing.Store(true)
	src.settlesAt.Store(new(time.Now().Add(version.Unsettled(info))))
}

// AwaitCalm waits until the change that was last seen is old enough for another to show.
func (src *Source) AwaitCalm(ctx context.Context) error {
	at := src.settlesAt.Load()
	if at == nil {
		return nil
	}
	return retry.Sleep(ctx, time.Until(*at))
}
