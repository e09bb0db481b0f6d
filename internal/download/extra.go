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

// sourceFor spreads the extra connections over the mirrors and the main source, round-robin.
func (w *work) sourceFor(extra int) *stream.Source {
	if i := extra % (len(w.mirrors) + 1); i < len(w.mirrors) {
		return w.mirrors[i]
	}
	return w.source
}

// runExtra fetches segments on an extra connection. If a mirror fails, it continues at the main source.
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

// fetchSegment takes a segment, if there is one to take, and writes it.
func (ws *workers) fetchSegment(ctx context.Context, source *stream.Source, admission hostlimit.Admission) (found bool, err error) {
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	plan, isExtra := ws.work.plan, admission == hostlimit.Extra
	seg := plan.Take(ws.extras.isSplitting(), abort)
	if seg == nil {
		return false, nil
	}
	var advanced bool
	pin, isOwn := ws.work.stamp, source == ws.work.source
	if !isOwn {
		pin = version.Stamp{Size: pin.Size}
	}
	s, err := source.Open(ctx, stream.Span{Offset: seg.Offset, End: seg.End, Pin: &pin, Admission: admission, Exclusive: true})
	if err == nil {
		if plan.Start(seg, seg.End) {
			ws.joined.Store(true)
			err = ws.write(seg, s, isExtra)
			advanced = s.Position() > seg.Offset
		}
		s.Close()
	}
	// This comes before the release, after which the main connection may find nothing left to do.
	if isExtraAtMain := isExtra && isOwn; isExtraAtMain && isFatal(err) {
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
	if !ws.work.altered {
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
