package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/pause"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/schemes"
)

const (
	// Revalidating costs a round trip. In a batch, a reply this small and quick does without
	// if its file is old: the server had read it all at once, and a writer is unlikely.
	briefSize = 256 << 10
	briefTime = 200 * time.Millisecond

	// noticeSize is the most that a server sends to say that a link has been used.
	noticeSize = 4 << 10
	// clockSlack covers the whole seconds in which servers tell the time.
	clockSlack = 2 * time.Second
	// thoroughLooks is how often a web server must show another version. Servers
	// behind one name may each have their own tag and time.
	thoroughLooks = 6
	// maxSilence is how long a server is retried that no longer replies at all.
	maxSilence = 10 * time.Second
)

var errRewritten = fault.New(schemes.ErrChanged, "the source changed while it was being read")

// ErrNotRevalidated reports a read that ended well, whose server then kept failing to say if the source had changed.
var ErrNotRevalidated = errors.New("cannot confirm that the source did not change while it was being read")

// Revalidate revalidates the source once it has been read, if the read could have
// mixed two versions. othersJoined says that other streams gave some of the bytes.
func (s *Stream) Revalidate(ctx context.Context, othersJoined bool) error {
	if err := s.checkListedLength(ctx); err != nil {
		return err
	}
	if !s.needsRevalidation(othersJoined) {
		return nil
	}
	changed, err := s.hasChanged(ctx)
	if !changed {
		return cmp.Or(ctx.Err(), err)
	}
	s.source.changing.Store(true)
	return errRewritten
}

func (s *Stream) needsRevalidation(othersJoined bool) bool {
	hasValidator := s.Stamp.Tag != "" || !s.Stamp.ModTime.IsZero()
	switch {
	case s.source.HasChecksum, s.IsRevalidated, !hasValidator:
		return false
	case s.Joined, othersJoined:
		return true
	case s.steady:
		return false
	}
	isLarge := s.pos-s.span.Offset > briefSize
	wasSlow := s.lastByteAt.Sub(s.openedAt) > briefTime && s.pieces > 1
	return s.source.AlwaysRevalidate || isLarge || wasSlow || version.IsRecent(s.Info, s.openedAt)
}

func (s *Stream) hasChanged(ctx context.Context) (bool, error) {
	suspect, answered, err := s.look(ctx, false)
	switch {
	case !answered, !s.Stamp.Superseded(suspect):
		return false, err
	case s.Info.Header == nil:
		return true, nil
	}
	return s.webServerKeepsTo(ctx, suspect)
}

// webServerKeepsTo asks again about a version. Some web servers describe a file
// differently to HEAD and GET, or give each reply a time or a tag of its own.
func (s *Stream) webServerKeepsTo(ctx context.Context, suspect version.Stamp) (bool, error) {
	moved, elapsed := suspect.ModTime.Sub(s.Stamp.ModTime), time.Since(s.openedAt)
	newTag := s.Stamp.Strong && suspect.Strong && s.Stamp.Tag != suspect.Tag
	mayBeClock := moved != 0 && !newTag && (moved-elapsed).Abs() < clockSlack
	if mayBeClock {
		if err := pause.For(ctx, clockSlack); err != nil {
			return false, err
		}
	}
	mayDateEachReply := s.Stamp.Fresh() && !newTag
	var before version.Stamp
	for i := range thoroughLooks {
		now, answered, err := s.look(ctx, true)
		if !answered {
			return i > 0 || newTag || moved != 0, err // a size alone is what HEAD often gets wrong
		}
		followsClock := mayBeClock && !now.ModTime.Equal(suspect.ModTime)
		timeSaysNothing := now.ModTime.Equal(s.Stamp.ModTime) || mayDateEachReply
		tagsEachReply := i > 0 && timeSaysNothing && before.Contradicts(now)
		if !s.Stamp.Superseded(now) || followsClock || tagsEachReply {
			return false, nil
		}
		before = now
	}
	return true, nil
}

// look returns the source's present version. A notice that a link has been used
// is no answer, and nor is one about another resource.
func (s *Stream) look(ctx context.Context, thorough bool) (now version.Stamp, answered bool, err error) {
	info, answered, err := s.describeAgain(ctx, thorough)
	if !answered {
		return now, false, err
	}
	now = s.source.StampOf(info)
	if now.Size == 0 && s.Stamp.Provable() {
		now.Size = -1 // a handler may have left it out, and a file that was emptied has a new version too
	}
	return now, !s.isNotice(info) && now.Location == s.Stamp.Location, nil
}

// describeAgain retries a transient failure within the transfer's budget, and fails if the
// server keeps giving it. A refusal is no answer and no error, since a one-time link gives
// that. Nor is lasting silence, since some servers exit after one download.
func (s *Stream) describeAgain(ctx context.Context, thorough bool) (info schemes.Info, answered bool, err error) {
	for lastReply := time.Now(); ; thorough = true { // it may be HEAD alone that fails
		info, err = s.source.Restat(ctx, s.exchange.Load(), thorough)
		if !fault.IsTransient(err) {
			return info, err == nil, nil
		}
		isSilent := fault.IsNetwork(err) && !fault.IsBusy(err)
		if isSilent && time.Since(lastReply) >= maxSilence {
			return info, false, nil
		}
		switch gaveUp := s.source.Retry(ctx, err); {
		case gaveUp != nil && isSilent:
			return info, false, nil
		case gaveUp != nil:
			return info, false, fmt.Errorf("%w: %w", ErrNotRevalidated, gaveUp)
		case !isSilent:
			lastReply = time.Now()
		}
	}
}

// isNotice reports that a web server describes a message, such as "link expired", and not the file.
func (s *Stream) isNotice(info schemes.Info) bool {
	size := max(s.Stamp.Size, s.pos)
	switch {
	case info.Header == nil:
		return false
	case info.MediaType != s.Info.MediaType:
		return true
	case info.Size < 0, info.Size > noticeSize, info.Size == size:
		return false
	}
	// A file that shrank so far cannot have given all the bytes that were announced, and mixed.
	// One that was this small is told from a notice by its time.
	return size > noticeSize || info.ModTime.IsZero() || info.ModTime.Before(s.Stamp.ModTime)
}

// StampOf returns the version that a response describes.
func (src *Source) StampOf(info schemes.Info) version.Stamp {
	stamp := version.Of(info)
	stamp.Location = version.Location(src.URL, info.URL)
	return stamp
}

// awaitCalm starts a source that was caught changing only once its last change
// is old enough for another to show. The writer may be at work still. A small file
// is then read all the same, since it may be one that is replaced every second.
func (s *Stream) awaitCalm(ex *dispatch.Exchange) (*dispatch.Exchange, error) {
	restless := func(info schemes.Info) bool {
		return s.source.changing.Load() && !s.source.HasChecksum && version.Of(info).Fresh()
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
	if err != nil {
		return nil, err
	}
	isSmall := ex.Info.Size >= 0 && ex.Info.Size <= briefSize
	if restless(ex.Info) && !isSmall {
		return nil, fault.New(schemes.ErrChanged, "the source is still being written to")
	}
	return ex, nil
}
