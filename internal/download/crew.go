package download

import (
	"cmp"
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fetch/fetch/internal/base/pause"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/dispatch/hostlimit"
	"github.com/fetch/fetch/internal/download/segment"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/internal/stream/growth"
)

const (
	tick = 125 * time.Millisecond
	// With the hash this far behind, the network is not what limits the speed.
	hashLag = 64 << 20
)

// assignment is a draft to fill with one version. Its fields do not change while
// a crew works, and plan, draft and hasher are safe for that crew to share.
type assignment struct {
	source *stream.Source
	// others are further places, from which spares may take segments.
	others []*stream.Source
	key    string
	stamp  version.Stamp
	length int64 // of the file, or -1

	draft    draft
	plan     *segment.Plan
	hasher   *hasher          // nil with neither a checksum nor a digest
	progress func(done int64) // may be nil

	// segments and maxSegments are as in [Settings].
	segments, maxSegments int
	// resumable says that a later run could use the draft.
	partial, splittable, resumable bool
}

// crew is the goroutines that carry out an assignment. The leader spends the
// retry budget and sees the file through. Spares only add speed, and may drop
// out. Others keep the record and the hash.
type crew struct {
	work *assignment
	// helpers are all but the leader, and fail ends them and the leader.
	helpers sync.WaitGroup
	fail    context.CancelCauseFunc
	// grew wakes the hasher, and changed wakes a leader that has nothing to do.
	grew, changed chan struct{}
	// joined says that the bytes came from more than one response.
	joined atomic.Bool
	spares roster
}

// fill writes the missing bytes, starting with those of first. No goroutine outlives it.
func fill(parent context.Context, work *assignment, first *stream.Stream) (joined bool, err error) {
	ctx, fail := context.WithCancelCause(parent)
	c := &crew{work: work, fail: fail, spares: roster{splitting: work.splittable}}
	c.joined.Store(work.plan.Done() > 0)
	c.report()
	if work.hasher != nil && (work.length < 0 || work.length >= smallFile) {
		c.grew = make(chan struct{}, 1)
		c.helpers.Go(func() { work.hasher.follow(ctx, c.grew, work.plan.Prefix) })
	}
	err = c.lead(ctx, first)
	// A helper's verdict counts even if it came with the file's last byte.
	if ctx.Err() != nil && (err != nil || parent.Err() == nil) {
		err = cmp.Or(parent.Err(), context.Cause(ctx))
	}
	fail(nil)
	c.helpers.Wait()
	return c.joined.Load(), err
}

// lead reads the first stream, and then whatever else is missing.
func (c *crew) lead(ctx context.Context, first *stream.Stream) error {
	plan := c.work.plan
	seg := plan.Take(false, nil)
	if seg == nil {
		_, err := first.WriteTo(io.Discard) // an empty file has yet to confirm its end
		return err
	}
	plan.Start(seg, stream.Unbounded)
	if c.work.splittable {
		c.changed = make(chan struct{}, 1)
		c.hire(ctx, c.work.segments)
	}
	defer c.superviseSoon(ctx, first)()

	err := c.write(seg, first, false)
	plan.Release(seg)
	for err == nil && c.work.length >= 0 && !plan.Idle() {
		var found bool
		found, err = c.fetchSegment(ctx, c.work.source, hostlimit.Queue)
		if !found {
			err = c.awaitChange(ctx)
		}
	}
	return err
}

func (c *crew) awaitChange(ctx context.Context) error {
	select {
	case <-c.changed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// superviseSoon starts the supervisor after a first tick, since a small file
// that arrives at once needs none.
func (c *crew) superviseSoon(ctx context.Context, first *stream.Stream) (callOff func()) {
	began, before := time.Now(), c.work.plan.Done()
	c.helpers.Add(1)
	timer := time.AfterFunc(tick, func() {
		defer c.helpers.Done()
		c.supervise(ctx, began, before)
		first.Close() // it is older than ctx, so a spare's failure would not end it
	})
	return func() {
		if timer.Stop() {
			c.helpers.Done()
		}
	}
}

// supervise keeps the record and the right number of spares, until ctx ends.
func (c *crew) supervise(ctx context.Context, began time.Time, before int64) {
	work := c.work
	if work.resumable {
		c.helpers.Go(func() { c.keepRecord(ctx, began, before) })
	}
	// The first tick is left out: a server's opening burst would pass for a connection's speed.
	connections := growth.New(work.maxSegments, time.Now(), work.plan.Done())
	for pause.For(ctx, tick) == nil {
		hashKeepsUp := work.hasher == nil || work.plan.Prefix()-work.hasher.at.Load() < hashLag
		if work.segments == 0 && hashKeepsUp {
			connections.Observe(time.Now(), work.plan.Done(), work.plan.Missing())
		}
		c.hire(ctx, cmp.Or(work.segments, connections.Want))
		signal(c.changed)
	}
}

func (c *crew) report() {
	if c.work.progress != nil {
		c.work.progress(c.work.plan.Done())
	}
}

// signal wakes whoever waits on a channel with room for one, which may be nil.
func signal(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
