package download

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/pause"
	"github.com/fetch/fetch/internal/disk/partfile"
	"github.com/fetch/fetch/internal/dispatch/hostlimit"
	"github.com/fetch/fetch/internal/download/segment"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/internal/stream/growth"
	"github.com/fetch/fetch/schemes"
)

const (
	tick = 125 * time.Millisecond
	// After a spare connection is refused or given up, none is added for this long.
	firstRest, longestRest = 2 * time.Second, time.Minute
	// With the hash this far behind, the network is not what limits the speed.
	hashLag = 64 << 20
)

var errYielded = errors.New("another transfer needs the connection")

// crew is a transfer's connections: a leader, which spends the retry budget and
// sees the file through, and spares, which only add speed and may drop out.
type crew struct {
	// changed wakes the leader when it has nothing to do.
	changed chan struct{}

	mu        sync.Mutex
	splitting bool
	spares    int
	divided   int // the most segments that the plan was cut into
	rest      time.Duration
	restUntil time.Time
}

// lead reads the first stream, and then whatever else is missing.
func (t *transfer) lead(ctx context.Context, first *stream.Stream) error {
	c := &t.crew
	c.splitting = first.Splittable() && t.length >= 2*segment.MinShare && !t.alone && !t.partial() &&
		t.Segments != 1 && t.MaxSegments > 1 && t.Source.Rate == nil
	seg := t.plan.Take(false, nil)
	if seg == nil {
		_, err := first.WriteTo(io.Discard) // an empty file has yet to confirm its end
		return err
	}
	t.plan.Start(seg, stream.Unbounded)
	if c.splitting {
		c.changed = make(chan struct{}, 1)
		t.hire(ctx, t.Segments)
	}
	t.helpers.Add(1)
	began, before := time.Now(), t.plan.Done()
	supervisor := time.AfterFunc(tick, func() {
		defer t.helpers.Done()
		t.supervise(ctx, began, before)
		first.Close() // it is older than ctx, so a spare's failure would not end it
	})
	defer func() {
		if supervisor.Stop() {
			t.helpers.Done()
		}
	}()

	err := t.write(seg, first, false)
	t.plan.Release(seg)
	if t.length < 0 {
		return err
	}
	for err == nil && !t.plan.Idle() {
		var found bool
		if found, err = t.fetchSegment(ctx, hostlimit.Queue); !found {
			select {
			case <-c.changed:
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
	}
	return err
}

// supervise keeps the record and the right number of spares, until ctx ends.
func (t *transfer) supervise(ctx context.Context, began time.Time, before int64) {
	if t.resumable {
		t.helpers.Go(func() { t.keepRecord(ctx, began, before) })
	}
	connections := growth.New(t.MaxSegments, began, before)
	for pause.For(ctx, tick) == nil {
		want := t.Segments
		if want == 0 {
			if t.hasher == nil || t.plan.Prefix()-t.hasher.at.Load() < hashLag {
				connections.Observe(time.Now(), t.plan.Done(), t.plan.Missing())
			}
			want = connections.Want
		}
		t.hire(ctx, want)
		t.crew.wakeLeader()
	}
}

// hire starts spares until there are want connections in all.
func (t *transfer) hire(ctx context.Context, want int) {
	c := &t.crew
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.splitting || time.Now().Before(c.restUntil) {
		return
	}
	if want > c.divided {
		t.plan.Divide(want)
		c.divided = want
	}
	for ; c.spares < want-1; c.spares++ {
		t.helpers.Go(func() { t.assist(ctx) })
	}
}

// assist is a spare's work.
func (t *transfer) assist(ctx context.Context) {
	found, err := true, error(nil)
	for found && err == nil {
		found, err = t.fetchSegment(ctx, hostlimit.Spare)
		t.crew.wakeLeader()
	}
	c := &t.crew
	c.mu.Lock()
	defer c.mu.Unlock()
	c.spares--
	switch {
	case err == nil, errors.Is(err, hostlimit.ErrFull):
	case errors.Is(err, stream.ErrNoRanges):
		c.splitting = false
	case time.Now().After(c.restUntil):
		c.rest = min(max(2*c.rest, firstRest), longestRest)
		c.restUntil = time.Now().Add(c.rest)
	}
}

// fetchSegment takes a segment, if there is one to take, and writes it.
func (t *transfer) fetchSegment(ctx context.Context, admission hostlimit.Admission) (found bool, err error) {
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	seg := t.plan.Take(t.crew.isSplitting(), abort)
	if seg == nil {
		return false, nil
	}
	spare := admission == hostlimit.Spare
	s, err := t.Source.Open(ctx, stream.Span{Offset: seg.Offset, End: seg.End, Pin: &t.stamp, Admission: admission, Exclusive: true})
	var wrote bool
	if err == nil {
		if t.plan.Start(seg, seg.End) {
			t.joined.Store(true)
			err = t.write(seg, s, spare)
			wrote = s.Position() > seg.Offset
		}
		s.Close()
	}
	// This comes before the release, after which the leader may find nothing left to do.
	if spare && isVerdict(err) {
		t.fail(err)
	}
	// A cut after progress is no reason to drop out.
	if held := t.plan.Release(seg); !held || spare && wrote && fault.IsNetwork(err) {
		return true, nil
	}
	return true, err
}

// isVerdict reports a failure that no other connection could make up for.
func isVerdict(err error) bool {
	return slices.ContainsFunc([]error{schemes.ErrChanged, fault.ErrChecksum, fault.ErrLocal, partfile.ErrRaced},
		func(kind error) bool { return errors.Is(err, kind) })
}

// write copies a stream into its segment of the file.
func (t *transfer) write(seg *segment.Segment, s *stream.Stream, spare bool) (err error) {
	var yielded bool
	if !t.partial() {
		s.Claim = func(upTo int64) int64 {
			if yielded = spare && s.Wanted(); yielded {
				return s.Position()
			}
			return t.plan.Claim(seg, upTo)
		}
	}
	s.Delivered = func(n int64) {
		t.plan.Wrote(seg, n)
		t.report()
		select {
		case t.grew <- struct{}{}:
		default:
		}
	}
	_, err = t.part.Fill(seg.Offset, s)
	if s.Joined {
		t.joined.Store(true)
	}
	if err == nil && yielded {
		return errYielded
	}
	return err
}

func (c *crew) isSplitting() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.splitting
}

func (c *crew) wakeLeader() {
	select {
	case c.changed <- struct{}{}:
	default:
	}
}
