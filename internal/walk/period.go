package walk

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
)

// RoughSlack is the most by which a listing for people can be off: it may give only the day, in any zone.
const RoughSlack = 48 * time.Hour

var errUndated = fault.New(errors.ErrUnsupported, "the server does not tell when it last changed, so its age is unknown")

// ErrAgeOfOne refuses a period for a URL that stands for one file.
var ErrAgeOfOne = fault.Invalid("a choice by age applies only to the files of a folder")

// Period chooses files by the time of their last change. A zero bound is none.
type Period struct{ After, Before time.Time }

// IsZero reports that the period lets everything through.
func (p Period) IsZero() bool { return p.After.IsZero() && p.Before.IsZero() }

// Holds reports whether t is known to be in the period.
func (p Period) Holds(t time.Time) bool {
	if t.IsZero() {
		return p.IsZero()
	}
	return t.After(p.After) && (p.Before.IsZero() || t.Before(p.Before))
}

// MaxBehind is how far the westernmost time zone is behind UTC.
const MaxBehind = 12 * time.Hour

// UnknownZone is the warning for a file whose age is in doubt.
const UnknownZone = "the server's time zone is unknown, so its files may be up to 12 hours newer than it says"

// MayHold is [Period.Holds] for a time in an unknown zone. It misses no file as too old.
func (p Period) MayHold(t time.Time) bool {
	return t.Add(MaxBehind).After(p.After) && Period{Before: p.Before}.Holds(t)
}

// IsNear reports that t is within slack of a bound.
func (p Period) IsNear(t time.Time, slack time.Duration) bool {
	isNear := func(bound time.Time) bool { return !bound.IsZero() && t.Sub(bound).Abs() < slack }
	return isNear(p.After) || isNear(p.Before)
}

// leavesOut lets folders through, since their times say nothing of what is below.
func (p Period) leavesOut(info schemes.Info) (bool, error) {
	switch {
	case p.IsZero(), info.Mode.IsDir():
		return false, nil
	case info.ModTime.IsZero() && info.Mode.IsRegular():
		return false, errUndated
	}
	return !p.Holds(info.ModTime), nil
}

// isUnclearFor reports that the listing alone cannot place an entry. A link has a time of its own.
func (p Period) isUnclearFor(info schemes.Info) bool {
	if !info.Mode.IsRegular() {
		return info.Mode.Type() == fs.ModeSymlink
	}
	return info.ModTime.IsZero() || info.Approximate && p.IsNear(info.ModTime, RoughSlack)
}

// findTimes asks about each of f's entries whose age matters, and is in doubt.
func (w *Walker) findTimes(ctx context.Context, f *folder, entries []schemes.Info) {
	if w.Period.IsZero() {
		return
	}
	var asking errgroup.Group
	asking.SetLimit(w.Parallel)
	for i := range entries {
		e := &entries[i]
		if w.Period.isUnclearFor(*e) && !w.entryOf(f, *e).Filtered {
			asking.Go(func() error {
				e.ModTime = time.Time{} // a rough one is not to decide, if no better can be had
				w.askAbout(ctx, e)
				return nil
			})
		}
	}
	_ = asking.Wait()
}
