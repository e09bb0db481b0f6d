package reconcile

import (
	"time"

	"github.com/fetch/fetch/internal/base/pause"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/schemes"
)

// This file gathers the facts on which compare.go decides, the cheapest first.

// examine sets f.isEqual. It leaves f ready to be read.
func (r *syncer) examine(f *file) (err error) {
	f.isEqual, f.read = false, version.Stamp{}
	if err := r.describeSource(f); err != nil {
		return err
	}
	found, isNoted, err := r.compareUnread(f)
	if err != nil {
		return err
	}
	if found == same {
		f.isEqual, f.read, f.readAt = true, f.stampOf(f.info), time.Now()
		if !isNoted {
			r.history.noteEqual(f)
		} else if r.target.isLocal() { // its origin may be all that is noted
			r.history.renew(f)
		}
		return nil
	}
	if !r.dryRun {
		if err := pause.For(r.ctx, time.Until(r.settledAt(f))); err != nil {
			return err
		}
	}
	if found == unknown {
		f.isEqual, err = r.sameContent(f)
	}
	if f.isEqual {
		r.copyTime(f)
		r.history.noteEqual(f)
	}
	return err
}

// describeSource asks about a file of which a listing for people says too little.
func (r *syncer) describeSource(f *file) error {
	isEnough := f.old == nil && (f.info.ModTime.IsZero() || isRoughTimeSettled(f.info.ModTime, time.Now()))
	if hasExactSize(f.info) || isEnough {
		return nil
	}
	info, err := r.source.Site.Stat(r.ctx, f.url)
	switch {
	case err != nil:
		return err
	case info.Mode.IsDir() || dispatch.LedToFolder(f.url, info):
		return schemes.ErrIsDir
	case f.listed != nil && !version.MatchesListing(f.listed.Info, info): // reading it will show which is right
		f.info.ModTime = time.Time{}
	case !info.ModTime.IsZero() || info.Version != "":
		if info.Mode.Perm() == 0 { // FTP shows permissions only in a listing
			info.Mode |= f.info.Mode.Perm()
		}
		f.info, f.seenAt = info, time.Now()
	}
	return nil
}

// compareUnread compares f with f.old as far as descriptions can. isNoted says that an earlier run's note decided.
func (r *syncer) compareUnread(f *file) (found result, isNoted bool, err error) {
	if f.old == nil {
		return different, false, nil
	}
	// SFTP lists an empty file as approximate, but its time is exact.
	isTimeExact := !f.old.Approximate || f.old.Size == 0
	known := r.factsOf(f)
	if isTimeExact {
		known.memory = r.history.recall(f)
	}
	if found = compare(known); found != unknown || !r.mayTellMore(f, known) {
		return found, known.memory == notedEqual, nil
	}
	info, err := r.target.lookUp(r.ctx, f.path)
	switch {
	case err != nil:
		return unknown, false, err
	case info == nil:
		return unknown, false, nil // reading it will tell
	case !info.ModTime.IsZero() && version.MatchesListing(*f.old, *info):
		f.old = info
	}
	known.target, known.memory = *f.old, r.history.recall(f)
	return compare(known), known.memory == notedEqual, nil
}

// mayTellMore reports that asking about f.old could save reading it. A store does not list the time that it was given.
func (r *syncer) mayTellMore(f *file, known facts) bool {
	if !hasExactSize(*f.old) {
		return true
	}
	known.target.KeptTime = f.info.ModTime
	digest, _ := likelyDigest(*f.old)
	isQuickToHash := digest != "" && r.source.isLocal() && f.info.Size <= maxHashed
	return r.target.isStore() && !isQuickToHash && compare(known) == same
}

// maxHashed is the largest local file that is hashed in place of asking a store for its time.
const maxHashed = 1 << 20

func (r *syncer) factsOf(f *file) facts {
	known := facts{
		source: f.info, target: *f.old, now: time.Now(), needsContent: r.job.Check || r.job.Move,
		sourceIsStore: r.source.isStore(), targetIsStore: r.target.isStore(), targetIsLocal: r.target.isLocal(),
	}
	if r.source.isLocal() {
		known.written = disk.ChangeTime(f.info.Version)
	}
	return known
}

// copyTime gives a remote file that has the source's bytes its time too, if the server lets it.
func (r *syncer) copyTime(f *file) {
	isNeeded := hasExactTime(f.info) && !isSameSecond(f.info.ModTime, f.old.ModTime)
	if !isNeeded || r.dryRun || r.target.isLocal() || !can[schemes.Dater](r.target) {
		return
	}
	if r.target.transfer(r.target.URL.Join(f.path...)).SetModTime(r.ctx, f.info.ModTime) != nil {
		return
	}
	if info, _ := r.target.lookUp(r.ctx, f.path); info != nil { // otherwise the next run compares it again
		f.old = info
	}
}
