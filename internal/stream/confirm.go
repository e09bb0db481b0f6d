package stream

import (
	"context"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/pause"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/schemes"
)

const (
	// A second look costs a round trip. A reply this small and quick does without,
	// since the server had read it all before the first byte arrived.
	briefSize = 256 << 10
	briefTime = 200 * time.Millisecond

	// A notice that a link has been used is no longer than this. A file that
	// shrank so far cannot have given all the bytes that were announced, and mixed.
	noticeSize = 4 << 10
	// clockSlack covers the whole seconds in which servers tell the time.
	clockSlack = 2 * time.Second
	// thoroughLooks is how often a web server must show another version. Servers
	// behind one name may each have their own tag and time.
	thoroughLooks = 6
)

var errRewritten = fault.New(schemes.ErrChanged, "the source changed while it was being read")

// Confirm takes a second look at the source once it has been read, if that could
// have mixed two versions. othersJoined says that other streams gave some of the
// bytes. It fails only on evidence of a change: a look that fails says nothing.
func (s *Stream) Confirm(ctx context.Context, othersJoined bool) error {
	if err := s.checkListedLength(ctx); err != nil {
		return err
	}
	describable := s.Stamp.Tag != "" || !s.Stamp.ModTime.IsZero()
	if s.source.Judged || !describable || !othersJoined && !s.exposed() {
		return nil
	}
	if !s.hasChanged(ctx) {
		return ctx.Err()
	}
	s.source.changing.Store(true)
	return errRewritten
}

func (s *Stream) exposed() bool {
	switch {
	case s.Joined:
		return true
	case s.steady:
		return false
	}
	return s.pos-s.span.Offset > briefSize || s.lastByteAt.Sub(s.openedAt) > briefTime && s.pieces > 1
}

func (s *Stream) hasChanged(ctx context.Context) bool {
	suspect, answered := s.look(ctx, false)
	if !answered || !s.Stamp.Superseded(suspect) {
		return false
	}
	return s.Info.Header == nil || s.webServerKeepsTo(ctx, suspect)
}

// webServerKeepsTo asks again about a version. Some web servers describe a file
// differently to HEAD and GET, or give each reply a time or a tag of its own.
func (s *Stream) webServerKeepsTo(ctx context.Context, suspect version.Stamp) bool {
	moved, elapsed := suspect.ModTime.Sub(s.Stamp.ModTime), time.Since(s.openedAt)
	newTag := s.Stamp.Strong && suspect.Strong && s.Stamp.Tag != suspect.Tag
	mayBeClock := moved != 0 && !newTag && (moved-elapsed).Abs() < clockSlack
	if mayBeClock && pause.For(ctx, clockSlack) != nil {
		return false
	}
	var before version.Stamp
	for i := range thoroughLooks {
		now, answered := s.look(ctx, true)
		if !answered {
			return i > 0 || newTag || moved != 0 // a size alone is what HEAD often gets wrong
		}
		followsClock := mayBeClock && !now.ModTime.Equal(suspect.ModTime)
		tagsEachReply := i > 0 && now.ModTime.Equal(s.Stamp.ModTime) && before.Contradicts(now)
		if !s.Stamp.Superseded(now) || followsClock || tagsEachReply {
			return false
		}
		before = now
	}
	return true
}

// look returns the source's present version. A notice that a link has been used
// is no answer, and nor is one about another resource.
func (s *Stream) look(ctx context.Context, thorough bool) (now version.Stamp, answered bool) {
	info, err := s.source.Glance(ctx, s.exchange.Load(), thorough)
	if err != nil {
		return now, false
	}
	shrankToNotice := s.Stamp.Size > briefSize && info.Size >= 0 && info.Size <= noticeSize
	isNotice := info.Header != nil && (info.MediaType != s.Info.MediaType || shrankToNotice)
	now = s.source.StampOf(info)
	if now.Size == 0 && s.Stamp.Provable() {
		now.Size = -1 // a handler may have left it out, and a file that was emptied has a new version too
	}
	return now, !isNotice && now.Place == s.Stamp.Place
}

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
	err := pause.For(s.ctx, version.Unsettled(ex.Info))
	if err != nil {
		return nil, err
	}
	ex, err = s.request(s.pos)
	if err == nil && restless(ex.Info) {
		return nil, fault.New(schemes.ErrChanged, "the source is still being written to")
	}
	return ex, err
}
