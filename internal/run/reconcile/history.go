package reconcile

import (
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/fetch/fetch/internal/base/pause"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/disk/syncstate"
	"github.com/fetch/fetch/internal/download"
	"github.com/fetch/fetch/schemes"
)

// history is what runs note of the files that they have found or made equal. It is safe for concurrent use.
type history struct {
	*syncer
	state *syncstate.State
	// sourceKey tells this source's versions from those of another folder.
	sourceKey string
	// quietAt is when, in Unix nanoseconds, a change to any copy that was noted is sure to give it another version.
	quietAt atomic.Int64
	// coveredAll is as in [syncstate.State.Close].
	coveredAll bool
}

func openHistory(r *syncer) *history {
	readOnly := r.dryRun && !r.job.Check // what a check finds must reach the next sync
	return &history{syncer: r, state: syncstate.Open(r.job.StateDir, keyOf(r.target), readOnly), sourceKey: keyOf(r.source)}
}

func keyOf(s *side) string { return s.URL.User() + " " + version.Shareable(s.URL).String() }

// close waits, for a second at most, until an edit of any copy would show.
func (h *history) close() {
	_ = pause.For(h.ctx, time.Until(time.Unix(0, h.quietAt.Load())))
	if err := h.state.Close(h.coveredAll); err != nil {
		h.job.Scope.Download.Logger.WarnContext(h.ctx, "cannot note which files are equal, so the next run compares them again", "cause", err.Error())
	}
}

// recall returns what is noted of f and f.old: in the state or, for a download, on the file itself.
func (h *history) recall(f *file) memory {
	noted, isNoted := h.state.Get(f.name())
	switch {
	case isNoted && !isNotedCopy(noted, *f.old):
		return notedOtherwise
	case isNoted && noted.Source == h.hashSource(f.stampOf(f.info)):
		return notedEqual
	}
	vouches, refutes := h.askOrigin(f)
	switch {
	case vouches:
		return notedEqual
	case isNoted, refutes:
		return notedOtherwise
	}
	return notNoted
}

func (h *history) askOrigin(f *file) (vouches, refutes bool) {
	if !h.target.isLocal() || h.source.isLocal() {
		return false, false
	}
	local, err := os.OpenFile(h.target.localPath(f.path), os.O_RDONLY|disk.RegularFileFlag, 0)
	if err != nil {
		return false, false
	}
	defer local.Close()
	return download.OriginSays(local, f.url, f.stampOf(f.info))
}

// hasCopied reports that an earlier run stored f at its name. isUntouched says that stored is that very copy.
func (h *history) hasCopied(f *file, stored schemes.Info) (hasCopied, isUntouched bool) {
	noted, isNoted := h.state.Get(f.name())
	return isNoted, isNotedCopy(noted, stored)
}

func isNotedCopy(noted syncstate.Entry, copied schemes.Info) bool {
	now := hashCopy(copied)
	if noted.TargetTag != 0 && now.TargetTag != 0 {
		return noted.TargetTag == now.TargetTag
	}
	return noted.TargetTime != 0 && noted.TargetTime == now.TargetTime
}

// hashCopy hashes the tag and the time apart, since a listing may give only one of them.
func hashCopy(copied schemes.Info) (e syncstate.Entry) {
	if tag := version.TagOf(copied); tag != "" {
		e.TargetTag = syncstate.Hash(fmt.Sprint(copied.Size, " ", tag))
	}
	if !copied.ModTime.IsZero() {
		e.TargetTime = syncstate.Hash(fmt.Sprint(copied.Size, " ", copied.ModTime.Unix()))
	}
	return e
}

// hashSource leaves the time out if there is a strong tag, since servers behind one name often disagree on the time alone.
func (h *history) hashSource(stamp version.Stamp) uint64 {
	var modTime int64
	if !stamp.Strong {
		modTime = stamp.ModTime.UnixNano()
	}
	return syncstate.Hash(fmt.Sprintf("%s %d %d %s %s", h.sourceKey, stamp.Size, modTime, stamp.Location, version.TagOf(infoOf(stamp))))
}

// entryFor returns the entry which says that copied has the bytes that were read from f.
// It is zero if either could change again and keep its version.
func (h *history) entryFor(f *file, copied *schemes.Info) syncstate.Entry {
	source, isKnown := h.versionRead(f)
	if !isKnown || copied == nil || copied.Approximate && copied.Size != 0 && !isRoughTimeSettled(copied.ModTime, f.readAt) {
		return syncstate.Entry{}
	}
	entry := hashCopy(*copied)
	entry.Source = h.hashSource(source)
	h.awaitQuiet(*copied, f.info)
	return entry
}

// versionRead returns the version of f whose bytes were read, in the form in which the next run will see it.
func (h *history) versionRead(f *file) (_ version.Stamp, isKnown bool) {
	listed := f.stampOf(f.info)
	switch {
	case f.info.Approximate && isVersioned(f.read):
		return f.read, !f.read.Fresh()
	case f.info.Approximate:
		return listed, isRoughTimeSettled(f.info.ModTime, f.readAt)
	}
	return listed, isVersioned(listed) && !version.Changed(f.info, infoOf(f.read)) && !f.readAt.Before(h.settledAt(f))
}

// awaitQuiet has the run last until the clock that dated copied has moved on.
func (h *history) awaitQuiet(copied, source schemes.Info) {
	var quiet time.Time
	switch {
	case h.target.isLocal():
		quiet = inodeSettledAt(copied)
	case h.target.isStore(), time.Since(copied.ModTime) > version.MaxZone:
		return
	case isSameSecond(copied.ModTime, source.ModTime) && !h.source.isStore(): // that was waited for before it was read
		return
	default:
		quiet = time.Now().Add(time.Second + clockTick)
	}
	for old := h.quietAt.Load(); !quiet.IsZero() && quiet.UnixNano() > old && !h.quietAt.CompareAndSwap(old, quiet.UnixNano()); {
		old = h.quietAt.Load()
	}
}

// noteEqual notes that f.old has the bytes that were read from f.
func (h *history) noteEqual(f *file) { h.put(f.name(), h.entryFor(f, f.old)) }

// renew is noteEqual for files that a note has shown to be equal. That note stands if f is too recent for a new one.
func (h *history) renew(f *file) {
	if entry := h.entryFor(f, f.old); entry != (syncstate.Entry{}) {
		h.put(f.name(), entry)
	}
}

// put writes nothing if the entry is there already.
func (h *history) put(name string, entry syncstate.Entry) {
	if noted, isNoted := h.state.Get(name); !isNoted || noted != entry {
		h.state.Put(name, entry)
	}
}

// noteDiffers comes before a copy is replaced. The new one may get the old one's size and time.
func (h *history) noteDiffers(f *file) {
	if _, isNoted := h.state.Get(f.name()); isNoted || !f.isUnlisted && isSameSecond(f.info.ModTime, f.old.ModTime) {
		h.state.Put(f.name(), syncstate.Entry{})
	}
}
