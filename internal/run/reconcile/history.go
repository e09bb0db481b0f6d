package reconcile

import (
	"cmp"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/fetch/fetch/internal/base/pause"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/disk/provenance"
	"github.com/fetch/fetch/internal/disk/syncstate"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/schemes"
)

// history is what runs record of the files that they have found or made equal. It is safe for concurrent use.
type history struct {
	*syncer
	state *syncstate.State
	// sourceKey distinguishes this source's versions from those of another folder.
	sourceKey string
	// settledAtNano is when, in Unix nanoseconds, a change to any copy that was recorded is sure to give it another version.
	settledAtNano atomic.Int64
	// coveredAll is as in [syncstate.State.Close].
	coveredAll bool
}

func openHistory(r *syncer, stateDir string) *history {
	readOnly := r.dryRun && !r.options.Check // what a check finds must reach the next sync
	return &history{syncer: r, state: syncstate.Open(stateDir, keyOf(r.target), readOnly), sourceKey: keyOf(r.source)}
}

// keyOf identifies a folder. One URL is another folder to each account.
func keyOf(s *transfer.Folder) string {
	return s.Remote.Transfer(s.URL).Account().Prefix() + s.URL.User() + " " + version.Shareable(s.URL).String()
}

// close waits, for a second at most, until an edit of any copy would show.
func (h *history) close() {
	_ = pause.For(h.ctx, time.Until(time.Unix(0, h.settledAtNano.Load())))
	if err := h.state.Close(h.coveredAll); err != nil {
		h.source.Remote.Logger.WarnContext(h.ctx, "cannot note which files are equal, so the next run compares them again", "cause", err.Error())
	}
}

// recall returns what is recorded of f and f.old: in the state file or, for a download, in the copy's origin attribute.
func (h *history) recall(f *file) transfer.History {
	recorded, isRecorded := h.state.Get(f.name())
	switch {
	case isRecorded && !isRecordedCopy(recorded, *f.old):
		return transfer.Outdated
	case isRecorded && recorded.Source == h.hashSource(f.version()):
		if h.target.IsLocal() && provenance.HidesEdit(h.ctx, h.target.LocalPath(f.path), f.old.Version, f.old.ModTime) {
			return transfer.Outdated
		}
		return transfer.RecordedEqual
	}
	switch hasOrigin, proves := h.readOrigin(f); {
	case proves:
		f.isProvedByOrigin = true
		return transfer.RecordedEqual
	case isRecorded, hasOrigin:
		return transfer.Outdated
	}
	return transfer.NoHistory
}

// readOrigin is [transfer.OriginProves] for f's copy, if that is a download.
func (h *history) readOrigin(f *file) (hasOrigin, proves bool) {
	if !h.target.IsLocal() || h.source.IsLocal() {
		return false, false
	}
	local, err := os.OpenFile(h.target.LocalPath(f.path), os.O_RDONLY|disk.RegularFileFlag, 0)
	if err != nil {
		return false, false
	}
	defer local.Close()
	return transfer.OriginProves(h.ctx, local, h.source.Remote.Transfer(f.url), f.version())
}

// hasCopied reports that an earlier run stored f at its name. isUntouched says that stored is that very copy.
func (h *history) hasCopied(f *file, stored schemes.Info) (hasCopied, isUntouched bool) {
	recorded, isRecorded := h.state.Get(f.name())
	return isRecorded, isRecordedCopy(recorded, stored)
}

func isRecordedCopy(recorded syncstate.Entry, copied schemes.Info) bool {
	tag := hashTag(copied)
	hasTags := recorded.TargetTag != 0 && tag != 0
	if hasTags && recorded.TargetTag != tag {
		return false
	}
	needsTime := !hasTags || copied.VersionMayBeStale && recorded.TargetTime != 0
	return !needsTime || recorded.TargetTime != 0 && recorded.TargetTime == hashTime(copied)
}

// findChanges reports which of f and f.old may have changed since the copy was made. With no record, only the source can show a sign of that.
func (h *history) findChanges(f *file) (inSource, inCopy bool) {
	recorded, isRecorded := h.state.Get(f.name())
	if isRecorded {
		return recorded.Source != h.hashSource(f.version()), !isRecordedCopy(recorded, *f.old)
	}
	hasOrigin, proves := h.readOrigin(f)
	return hasOrigin && !proves || transfer.IsLaterThanCopy(f.info, *f.old), false
}

// withTimeOf adds the time to the entry of a new copy, since a reply to an upload may give only the tag.
func withTimeOf(entry syncstate.Entry, copied schemes.Info) syncstate.Entry {
	if now := hashCopy(copied); entry.TargetTag != 0 && entry.TargetTag == now.TargetTag {
		entry.TargetTime = cmp.Or(entry.TargetTime, now.TargetTime)
	}
	return entry
}

// hashCopy hashes the tag and the time apart, since a listing may give only one of them.
func hashCopy(copied schemes.Info) syncstate.Entry {
	return syncstate.Entry{TargetTag: hashTag(copied), TargetTime: hashTime(copied)}
}

func hashTag(copied schemes.Info) uint64 {
	tag := version.TagOf(copied)
	if tag == "" {
		return 0
	}
	return syncstate.Hash(decimal(copied.Size), tag)
}

func hashTime(copied schemes.Info) uint64 {
	if copied.ModTime.IsZero() {
		return 0
	}
	return syncstate.Hash(decimal(copied.Size), decimal(copied.ModTime.Unix()))
}

func decimal(n int64) string { return strconv.FormatInt(n, 10) }

// hashSource leaves the time out if there is a strong tag, since servers behind one name often disagree on the time alone.
// It counts where the tag may be stale.
func (h *history) hashSource(stamp version.Stamp) uint64 {
	var modTime int64
	switch {
	case !stamp.Strong:
		modTime = stamp.ModTime.UnixNano()
	case stamp.MayBeStale:
		modTime = stamp.ModTime.Unix() // only a listing has fractions
	}
	return syncstate.Hash(h.sourceKey, decimal(stamp.Size), decimal(modTime), stamp.Location, version.TagOf(transfer.InfoOf(stamp)))
}

// entryFor returns the entry which says that copied has the bytes that were read from f.
// It is zero if either could change again and keep its version.
func (h *history) entryFor(f *file, copied *schemes.Info) syncstate.Entry {
	source, isKnown := h.versionRead(f)
	if !isKnown || copied == nil {
		return syncstate.Entry{}
	}
	if hasRoughTime := copied.Approximate && copied.Size != 0; hasRoughTime && !isMinuteTimeSettled(copied.ModTime, f.readAt) {
		return syncstate.Entry{}
	}
	entry := hashCopy(*copied)
	entry.Source = h.hashSource(source)
	h.delayClose(*copied, f.info)
	return entry
}

// versionRead returns the version of f whose bytes were read, in the form in which the next run will see it.
func (h *history) versionRead(f *file) (_ version.Stamp, isKnown bool) {
	listed := f.version()
	switch {
	case f.info.Approximate && transfer.IsVersioned(f.read):
		return f.read, !f.read.Fresh()
	case f.info.Approximate:
		return listed, isMinuteTimeSettled(f.info.ModTime, f.readAt)
	}
	wasListedRead := transfer.IsVersioned(listed) && !version.Changed(f.info, transfer.InfoOf(f.read))
	return listed, wasListedRead && !f.readAt.Before(h.settledAt(f))
}

// delayClose makes the run last until the clock that dated copied has moved on, so that a later edit gets another time.
func (h *history) delayClose(copied, source schemes.Info) {
	var settled time.Time
	switch {
	case h.target.IsLocal():
		settled = inodeSettledAt(copied)
	case h.target.IsStore(), time.Since(copied.ModTime) > version.MaxZone:
		return
	case transfer.IsSameSecond(copied.ModTime, source.ModTime) && !h.source.IsStore(): // that was waited for before it was read
		return
	default:
		settled = time.Now().Add(time.Second + clockResolution)
	}
	for !settled.IsZero() {
		old := h.settledAtNano.Load()
		if settled.UnixNano() <= old || h.settledAtNano.CompareAndSwap(old, settled.UnixNano()) {
			return
		}
	}
}

// recordEqual records that f.old has the bytes that were read from f.
func (h *history) recordEqual(f *file) { h.put(f.name(), h.entryFor(f, f.old)) }

// renew is recordEqual for files that a record has shown to be equal. That record stays if f is too recent for a new one.
func (h *history) renew(f *file) {
	if entry := h.entryFor(f, f.old); entry != (syncstate.Entry{}) {
		h.put(f.name(), entry)
	}
}

// put stores an entry, unless it is there already.
func (h *history) put(name string, entry syncstate.Entry) {
	if recorded, isRecorded := h.state.Get(name); !isRecorded || recorded != entry {
		h.state.Put(name, entry)
	}
}

// recordDiffers voids the record of a copy that is about to be replaced, since the new one may get the old one's size and time.
func (h *history) recordDiffers(f *file) {
	hasSameTime := !f.isUnlisted && transfer.IsSameSecond(f.info.ModTime, f.old.ModTime)
	if _, isRecorded := h.state.Get(f.name()); isRecorded || hasSameTime {
		h.state.Put(f.name(), syncstate.Entry{})
	}
}
