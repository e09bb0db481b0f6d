package reconcile

import (
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/pause"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/disk/syncstate"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/schemes"
)

// maxHashed is the largest local file that is hashed in place of asking a store for its time.
const maxHashed = 1 << 20

// examiner finds out whether the target has a file already. It gathers the facts for [transfer.Compare], the cheapest first.
type examiner struct{ *syncer }

// examine sets f.comparison, to anything but Unknown. It leaves f ready to be read.
func (x examiner) examine(f *file) error {
	f.comparison, f.read, f.lacksHeader = transfer.Different, version.Stamp{}, nil
	if err := x.describeSource(f); err != nil {
		return err
	}
	answer, isRecorded, err := x.compareUnread(f)
	if err != nil {
		return err
	}
	if answer != transfer.Unknown {
		f.comparison = answer
	}
	if f.isEqual() {
		f.read, f.readAt = f.version(), time.Now()
		if !isRecorded {
			x.history.recordEqual(f)
		} else if f.isProvedByOrigin || f.old.VersionMayBeStale { // the state file lacks the record, or its time
			x.history.renew(f)
		}
		return nil
	}
	if isSkipped := f.old != nil && x.choiceFor(f) == options.Skip; !x.dryRun && !isSkipped {
		if err := pause.For(x.ctx, time.Until(x.settledAt(f))); err != nil {
			return err
		}
	}
	if answer == transfer.Unknown {
		return x.examineContent(f)
	}
	return nil
}

// choiceFor returns what to do if the target has f's name.
// Overwrite becomes Update if the file there may be the copy of another name, so that it is compared first.
func (r *syncer) choiceFor(f *file) options.IfExists {
	if mayBeAnothers := f.isUnlisted || f.whyNotReplace != nil; mayBeAnothers && r.options.IfExists == options.Overwrite {
		return options.Update
	}
	return r.options.IfExists
}

// examineContent sets f.comparison to Same or Different, by the bytes.
func (x examiner) examineContent(f *file) (err error) {
	if f.comparison, err = x.compareContent(f); f.isEqual() {
		x.copyTime(f)
		x.history.recordEqual(f)
	} else if isDoubted := x.doubts(f) != (doubts{}); isDoubted && !f.isUnlisted {
		// Otherwise the next sync could trust that digest again. An unlisted name gets no record, which would let it replace another's file.
		x.history.put(f.name(), syncstate.Entry{})
	}
	return err
}

// describeSource asks about a file of which an index page, or another listing for people, says too little.
func (x examiner) describeSource(f *file) error {
	hasUsableTime := f.info.ModTime.IsZero() || isMinuteTimeSettled(f.info.ModTime, time.Now())
	if isEnoughToCopy := f.old == nil && hasUsableTime; isEnoughToCopy || transfer.HasExactSize(f.info) {
		return nil
	}
	info, err := x.source.Remote.Stat(x.ctx, f.url)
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

// compareUnread compares f with f.old without reading either. isRecorded says that an earlier run found these versions equal.
func (x examiner) compareUnread(f *file) (answer transfer.Comparison, isRecorded bool, err error) {
	if choice := x.choiceFor(f); f.old == nil || choice == options.Overwrite || choice == options.Skip {
		return transfer.Different, false, nil
	}
	facts := x.factsOf(f)
	// SFTP lists an empty file as approximate, but its time is exact.
	if isTimeExact := !f.old.Approximate || f.old.Size == 0; isTimeExact {
		facts.History = x.history.recall(f)
	}
	if answer = transfer.Compare(facts); answer != transfer.Unknown || !x.statMayDecide(f, facts) {
		return answer, facts.History == transfer.RecordedEqual, nil
	}
	info, err := x.target.LookUp(x.ctx, f.path)
	switch {
	case err != nil, info == nil: // if it is gone, reading it will show that
		return transfer.Unknown, false, err
	case !info.ModTime.IsZero() && version.MatchesListing(*f.old, *info):
		f.old = info
	}
	facts = x.factsOf(f)
	facts.History = x.history.recall(f)
	return transfer.Compare(facts), facts.History == transfer.RecordedEqual, nil
}

// statMayDecide reports that asking about f.old could save reading it. A store does not list the time that it was given.
func (x examiner) statMayDecide(f *file, facts transfer.Facts) bool {
	if !transfer.HasExactSize(*f.old) {
		return true
	}
	facts.Target.KeptTime = f.info.ModTime
	digest, _ := transfer.LikelyDigest(*f.old)
	isQuickToHash := digest != "" && x.source.IsLocal() && f.info.Size <= maxHashed
	return facts.TargetIsStore && !isQuickToHash && transfer.Compare(facts) == transfer.Same
}

// doubts says whose digest is not believed.
type doubts struct{ source, target bool }

// doubts returns the sides whose digests are ignored. Only a digest that may be stale is: when its
// file shows a sign of change, and always in a move, since that removes the source.
func (x examiner) doubts(f *file) doubts {
	d := doubts{f.info.VersionMayBeStale, f.old.VersionMayBeStale}
	if d == (doubts{}) || x.options.Move {
		return d
	}
	inSource, inCopy := x.history.findChanges(f)
	return doubts{d.source && inSource, d.target && inCopy}
}

func (x examiner) factsOf(f *file) transfer.Facts {
	facts := transfer.Facts{
		Source: f.info, Target: *f.old, Proof: transfer.ByHistory, DoubtsDigest: x.doubts(f) != (doubts{}), Now: time.Now(),
		SourceIsStore: x.source.IsStore(), TargetIsStore: x.target.IsStore(), TargetIsLocal: x.target.IsLocal(),
	}
	if x.options.Check || x.options.Move {
		facts.Proof = transfer.ByContent
	}
	if x.source.IsLocal() {
		facts.SourceWritten = disk.ChangeTime(f.info.Version)
	}
	return facts
}

// compareContent compares f with f.old by their bytes, and records in f which version of the source that was.
func (x examiner) compareContent(f *file) (transfer.Comparison, error) {
	f.read, f.readAt = f.version(), time.Now() // which holds if the source's digest is used, and it is not read
	source := transfer.Content{Info: f.info, IsLocal: x.source.IsLocal(), Open: func() (io.ReadCloser, int64, error) {
		f.readAt = time.Now()
		body, info, err := x.source.Open(x.ctx, f.url, f.listed)
		f.read = transfer.StampOf(f.url, info)
		return body, info.Size, err
	}}
	target := x.target.Content(x.ctx, x.target.URL.Join(f.path...), *f.old, transfer.Exactly(f.old))
	doubted := x.doubts(f)
	if doubted.source {
		source.Info = transfer.WithoutStaleDigest(source.Info)
	}
	if doubted.target {
		target.Info = transfer.WithoutStaleDigest(target.Info)
	}
	answer, err := transfer.CompareContent(x.ctx, source, target)
	if err == nil {
		return answer, nil
	}
	// A copy that cannot be read may yet be replaced. A check has to report it.
	_, isTargetError := errors.AsType[*transfer.TargetError](err)
	isUnreadable := errors.Is(err, fs.ErrPermission) || errors.Is(err, fault.ErrChecksum) || errors.Is(err, schemes.ErrTooLarge)
	isReplaceable := isTargetError && isUnreadable && !x.options.Check
	return transfer.Different, errorIf(!isReplaceable, err)
}

// copyTime gives a remote file that has the source's bytes its time too, if the server lets it.
func (x examiner) copyTime(f *file) {
	isNeeded := transfer.HasExactTime(f.info) && !transfer.IsSameSecond(f.info.ModTime, f.old.ModTime)
	isPossible := !x.dryRun && !x.target.IsLocal() && transfer.Can[schemes.Dater](x.target)
	if !isNeeded || !isPossible {
		return
	}
	if x.target.Remote.Transfer(x.target.URL.Join(f.path...)).SetModTime(x.ctx, f.info.ModTime) != nil {
		return
	}
	if info, _ := x.target.LookUp(x.ctx, f.path); info != nil { // otherwise the next run compares it again
		f.old = info
	}
}

// lookUpUnlisted asks the target about a name that it did not list, and sets f.old if it has a file there.
func (x examiner) lookUpUnlisted(f *file) error {
	found, err := x.target.LookUp(x.ctx, f.path)
	switch {
	case errors.Is(err, fs.ErrPermission): // as some servers say of any missing file
		return nil
	case found == nil, f.isLeftOut && !found.Mode.IsRegular():
		return err
	case !found.Mode.IsRegular():
		return fault.New(fs.ErrExist, "a %s is in the way of %s at the target", kindOf(found.Mode), f.name())
	}
	f.old, f.isUnlisted = found, true
	return nil
}
