package download

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/link"
	"github.com/fetch/fetch/internal/base/pause"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/disk/partfile"
	"github.com/fetch/fetch/internal/dispatch/hostlimit"
	"github.com/fetch/fetch/internal/download/segment"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/internal/stream/growth"
	"github.com/fetch/fetch/schemes"
)

const (
	superviseInterval = 125 * time.Millisecond
	// With the hash this far behind, the network is not what limits the speed.
	hashLag = 64 << 20
)

// work is a draft to fill with one version. Its fields do not change while
// the workers run, and plan, draft and hasher are safe for them to share.
type work struct {
	source *stream.Source
	// mirrors are other sources, from which extra connections may take segments.
	mirrors []*stream.Source
	key     string
	stamp   version.Stamp
	length  int64 // of the file, or -1

	draft    Draft
	plan     *segment.Plan
	hasher   *hasher                // nil with neither a checksum nor a digest
	progress func(done, size int64) // may be nil

	// segments is how many connections to open at once. With 0, up to maxSegments are added while they help.
	segments, maxSegments int
	// rangeOrDecoded says that the draft's offsets are not the source's, and resumable that a later run could use the draft.
	rangeOrDecoded, splittable, resumable bool
}

// workers are the goroutines that fill a draft. The main connection spends the retry budget and
// finishes the file. Extra connections only add speed, and may stop. Others write checkpoints and hash.
type workers struct {
	work *work
	// background has all but the main connection, and fail ends them and the main one.
	background sync.WaitGroup
	fail       context.CancelCauseFunc
	// grew wakes the hasher, and changed wakes the main connection when it has nothing to do.
	grew, changed chan struct{}
	// joined says that the bytes came from more than one response.
	joined atomic.Bool
	extras extraPool
}

// fill writes the missing bytes, starting with those of first. No goroutine outlives it.
func fill(parent context.Context, work *work, first *stream.Stream) (joined bool, err error) {
	ctx, fail := context.WithCancelCause(parent)
	ws := &workers{work: work, fail: fail, extras: extraPool{splitting: work.splittable}}
	ws.joined.Store(work.plan.Done() > 0)
	ws.report()
	if mayBeLarge := work.length < 0 || work.length >= smallFile; mayBeLarge && work.hasher != nil {
		ws.grew = make(chan struct{}, 1)
		ws.background.Go(func() { work.hasher.follow(ctx, ws.grew, work.plan.Prefix) })
	}
	err = ws.runMain(ctx, first)
	// A background worker's failure counts even if it came with the file's last byte. A cancellation that late does not.
	wasCancelledAtEnd := err == nil && parent.Err() != nil
	if ctx.Err() != nil && !wasCancelledAtEnd {
		err = cmp.Or(parent.Err(), context.Cause(ctx))
	}
	fail(nil)
	ws.background.Wait()
	return ws.joined.Load(), err
}

// runMain reads the first stream, and then whatever else is missing.
func (ws *workers) runMain(ctx context.Context, first *stream.Stream) error {
	plan := ws.work.plan
	seg := plan.Take(false, nil)
	if seg == nil {
		_, err := first.WriteTo(io.Discard) // an empty file has yet to confirm its end
		return err
	}
	plan.Start(seg, stream.Unbounded)
	if ws.work.splittable {
		ws.changed = make(chan struct{}, 1)
		ws.addExtras(ctx, ws.work.segments)
	}
	defer ws.superviseSoon(ctx, first)()

	err := ws.write(seg, first, false)
	plan.Release(seg)
	isUnfinished := func() bool { return ws.work.length >= 0 && !plan.Idle() }
	for err == nil && isUnfinished() {
		var found bool
		found, err = ws.fetchSegment(ctx, ws.work.source, hostlimit.Queue)
		if !found {
			err = ws.awaitChange(ctx)
		}
	}
	return err
}

func (ws *workers) awaitChange(ctx context.Context) error {
	select {
	case <-ws.changed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// superviseSoon starts the supervisor after one interval, since a small file
// that arrives at once needs none.
func (ws *workers) superviseSoon(ctx context.Context, first *stream.Stream) (cancel func()) {
	began, before := time.Now(), ws.work.plan.Done()
	ws.background.Add(1)
	timer := time.AfterFunc(superviseInterval, func() {
		defer ws.background.Done()
		ws.supervise(ctx, first.Link(), began, before)
		first.Close() // it is older than ctx, so an extra connection's failure would not end it
	})
	return func() {
		if timer.Stop() {
			ws.background.Done()
		}
	}
}

// supervise writes checkpoints and keeps the right number of connections open, until ctx ends.
func (ws *workers) supervise(ctx context.Context, server link.Info, began time.Time, before int64) {
	work := ws.work
	if work.resumable {
		ws.background.Go(func() { ws.writeCheckpoints(ctx, began, before) })
	}
	connections := growth.New(work.maxSegments, server, began, before)
	for isFirst := true; ; isFirst = false {
		hashKeepsUp := work.hasher == nil || work.plan.Prefix()-work.hasher.at.Load() < hashLag
		if work.segments == 0 && hashKeepsUp {
			connections.Observe(time.Now(), work.plan.Done(), work.plan.Missing())
		}
		if isFirst { // a server's opening burst would pass for a connection's speed
			connections.Restart(time.Now(), work.plan.Done())
		}
		ws.addExtras(ctx, cmp.Or(work.segments, connections.Want))
		signal(ws.changed)
		if pause.For(ctx, superviseInterval) != nil {
			return
		}
	}
}

func (ws *workers) report() {
	if ws.work.progress != nil {
		ws.work.progress(ws.work.plan.Done(), ws.work.length)
	}
}

// signal wakes whoever waits on a channel with room for one, which may be nil.
func signal(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// A checkpoint waits for the disk, at a cost that grows with the bytes since
// the last one. So a slow transfer has them often and a fast one seldom, and
// a kill loses about two seconds at most.
const (
	cheapCheckpoint  = 16 << 20
	shortestInterval = 400 * time.Millisecond
	longestInterval  = 2 * time.Second
)

// writeCheckpoints writes checkpoints until ctx ends.
func (ws *workers) writeCheckpoints(ctx context.Context, savedAt time.Time, saved int64) {
	for {
		done := ws.work.plan.Done()
		cheap, overdue := done-saved < cheapCheckpoint, time.Since(savedAt) >= longestInterval-superviseInterval
		if isDue := cheap || overdue; isDue && done > saved {
			savedAt, saved = time.Now(), done
			if err := ws.work.checkpoint(); err != nil {
				ws.fail(err)
			}
		}
		if pause.For(ctx, shortestInterval) != nil {
			return
		}
	}
}

func (w *work) checkpoint() error {
	return w.draft.Checkpoint(partfile.Record{Source: w.key, Version: w.stamp, Have: w.plan.Have()})
}

// After an extra connection is refused or given up, none is added for this long.
const firstBackoff, longestBackoff = 2 * time.Second, time.Minute

var errYielded = errors.New("another transfer needs the connection")

// extraPool counts the extra connections of one download. mu guards the rest.
type extraPool struct {
	mu           sync.Mutex
	splitting    bool
	count        int
	divided      int // the most segments that the plan was cut into
	backoff      time.Duration
	backoffUntil time.Time
}

// addExtras starts extra connections until there are want connections in all.
func (ws *workers) addExtras(ctx context.Context, want int) {
	r := &ws.extras
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.splitting || time.Now().Before(r.backoffUntil) {
		return
	}
	if want > r.divided {
		ws.work.plan.Divide(want)
		r.divided = want
	}
	for ; r.count < want-1; r.count++ {
		source := ws.work.sourceFor(r.count)
		ws.background.Go(func() { r.noteStopped(ws.runExtra(ctx, source)) })
	}
}

// noteStopped notes that an extra connection has stopped, and why.
func (r *extraPool) noteStopped(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.count--
	switch {
	case err == nil, errors.Is(err, hostlimit.ErrFull):
	case errors.Is(err, stream.ErrNoRanges):
		r.splitting = false
	case time.Now().After(r.backoffUntil):
		r.backoff = min(max(2*r.backoff, firstBackoff), longestBackoff)
		r.backoffUntil = time.Now().Add(r.backoff)
	}
}

func (r *extraPool) isSplitting() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.splitting
}

// sourceFor spreads the extra connections over the mirrors and the work's source, round-robin.
func (w *work) sourceFor(extra int) *stream.Source {
	if i := extra % (len(w.mirrors) + 1); i < len(w.mirrors) {
		return w.mirrors[i]
	}
	return w.source
}

// runExtra fetches segments on an extra connection. If a mirror fails, it continues at the work's source.
func (ws *workers) runExtra(ctx context.Context, source *stream.Source) error {
	for {
		found, err := ws.fetchSegment(ctx, source, hostlimit.Extra)
		signal(ws.changed)
		if err != nil && source != ws.work.source {
			source = ws.work.source
		} else if !found || err != nil {
			return err
		}
	}
}

// fetchSegment downloads one missing byte range from source, and reports whether there was one. admission is Extra for an extra connection.
// It is no error if a faster connection takes the range over, or if an extra connection is cut after it has received some bytes.
func (ws *workers) fetchSegment(ctx context.Context, source *stream.Source, admission hostlimit.Admission) (found bool, err error) {
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	plan, isExtra := ws.work.plan, admission == hostlimit.Extra
	seg := plan.Take(ws.extras.isSplitting(), abort)
	if seg == nil {
		return false, nil
	}
	var advanced bool
	requiredVersion, isMirror := ws.work.stamp, source != ws.work.source
	if isMirror { // it has its own ETag and time, and a checksum verifies the whole
		requiredVersion = version.Stamp{Size: requiredVersion.Size}
	}
	s, err := source.Open(ctx, stream.Span{Offset: seg.Offset, End: seg.End, Pin: &requiredVersion, Admission: admission, Exclusive: true})
	if err == nil {
		if plan.Start(seg, seg.End) {
			ws.joined.Store(true)
			err = ws.write(seg, s, isExtra)
			advanced = s.Position() > seg.Offset
		}
		s.Close()
	}
	// This comes before the release, after which the main connection may find nothing left to do.
	if mayEndDownload := isExtra && !isMirror; mayEndDownload && isFatal(err) {
		ws.fail(err)
	}
	takenOver := !plan.Release(seg)
	wasCutAfterProgress := isExtra && advanced && fault.IsNetwork(err) // which is no reason to stop
	if takenOver || wasCutAfterProgress {
		return true, nil
	}
	return true, err
}

// isFatal reports a failure that no other connection could make up for.
func isFatal(err error) bool {
	return slices.ContainsFunc([]error{schemes.ErrChanged, fault.ErrChecksum, fault.ErrLocal, partfile.ErrRaced},
		func(kind error) bool { return errors.Is(err, kind) })
}

// write copies a stream into its segment of the draft.
func (ws *workers) write(seg *segment.Segment, s *stream.Stream, isExtra bool) error {
	var yielded bool
	if !ws.work.rangeOrDecoded {
		s.Claim = func(upTo int64) int64 {
			yielded = isExtra && s.HasWaiters()
			if yielded {
				return s.Position()
			}
			return ws.work.plan.Claim(seg, upTo)
		}
	}
	s.Delivered = func(n int64) {
		ws.work.plan.Wrote(seg, n)
		ws.report()
		signal(ws.grew)
	}
	_, err := ws.work.draft.Fill(seg.Offset, s)
	if s.Joined {
		ws.joined.Store(true)
	}
	if err == nil && yielded {
		return errYielded
	}
	return err
}
