package download

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/disk/partfile"
	"github.com/fetch/fetch/internal/dispatch/hostlimit"
	"github.com/fetch/fetch/internal/download/segment"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/schemes"
)

// After a spare connection is refused or given up, none is added for this long.
const firstRest, longestRest = 2 * time.Second, time.Minute

var errYielded = errors.New("another transfer needs the connection")

// roster counts a crew's spares. mu guards the rest.
type roster struct {
	mu        sync.Mutex
	splitting bool
	count     int
	divided   int // the most segments that the plan was cut into
	rest      time.Duration
	restUntil time.Time
}

// hire starts spares until there are want connections in all.
func (c *crew) hire(ctx context.Context, want int) {
	r := &c.spares
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.splitting || time.Now().Before(r.restUntil) {
		return
	}
	if want > r.divided {
		c.work.plan.Divide(want)
		r.divided = want
	}
	for ; r.count < want-1; r.count++ {
		place := c.work.placeFor(r.count)
		c.helpers.Go(func() { r.leave(c.assist(ctx, place)) })
	}
}

// leave notes that a spare has stopped, and why.
func (r *roster) leave(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.count--
	switch {
	case err == nil, errors.Is(err, hostlimit.ErrFull):
	case errors.Is(err, stream.ErrNoRanges):
		r.splitting = false
	case time.Now().After(r.restUntil):
		r.rest = min(max(2*r.rest, firstRest), longestRest)
		r.restUntil = time.Now().Add(r.rest)
	}
}

func (r *roster) isSplitting() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.splitting
}

// placeFor spreads the spares over the other places and the source, in turn.
func (a *assignment) placeFor(spare int) *stream.Source {
	if i := spare % (len(a.others) + 1); i < len(a.others) {
		return a.others[i]
	}
	return a.source
}

// assist is a spare's work. If another place fails it, it goes on at the source.
func (c *crew) assist(ctx context.Context, place *stream.Source) error {
	for {
		found, err := c.fetchSegment(ctx, place, hostlimit.Extra)
		signal(c.changed)
		if err != nil && place != c.work.source {
			place = c.work.source
		} else if !found || err != nil {
			return err
		}
	}
}

// fetchSegment takes a segment, if there is one to take, and writes it.
func (c *crew) fetchSegment(ctx context.Context, place *stream.Source, admission hostlimit.Admission) (found bool, err error) {
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	plan, spare := c.work.plan, admission == hostlimit.Extra
	seg := plan.Take(c.spares.isSplitting(), abort)
	if seg == nil {
		return false, nil
	}
	var advanced bool
	pin, isOwn := c.work.stamp, place == c.work.source
	if !isOwn {
		pin = version.Stamp{Size: pin.Size}
	}
	s, err := place.Open(ctx, stream.Span{Offset: seg.Offset, End: seg.End, Pin: &pin, Admission: admission, Exclusive: true})
	if err == nil {
		if plan.Start(seg, seg.End) {
			c.joined.Store(true)
			err = c.write(seg, s, spare)
			advanced = s.Position() > seg.Offset
		}
		s.Close()
	}
	// This comes before the release, after which the leader may find nothing left to do.
	if spare && isOwn && isVerdict(err) {
		c.fail(err)
	}
	takenOver := !plan.Release(seg)
	// A cut after progress is no reason to drop out.
	if takenOver || spare && advanced && fault.IsNetwork(err) {
		return true, nil
	}
	return true, err
}

// isVerdict reports a failure that no other connection could make up for.
func isVerdict(err error) bool {
	return slices.ContainsFunc([]error{schemes.ErrChanged, fault.ErrChecksum, fault.ErrLocal, partfile.ErrRaced},
		func(kind error) bool { return errors.Is(err, kind) })
}

// write copies a stream into its segment of the draft.
func (c *crew) write(seg *segment.Segment, s *stream.Stream, spare bool) error {
	var yielded bool
	if !c.work.partial {
		s.Claim = func(upTo int64) int64 {
			yielded = spare && s.HasWaiters()
			if yielded {
				return s.Position()
			}
			return c.work.plan.Claim(seg, upTo)
		}
	}
	s.Delivered = func(n int64) {
		c.work.plan.Wrote(seg, n)
		c.report()
		signal(c.grew)
	}
	_, err := c.work.draft.Fill(seg.Offset, s)
	if s.Joined {
		c.joined.Store(true)
	}
	if err == nil && yielded {
		return errYielded
	}
	return err
}
