package move

import (
	"errors"
	"io/fs"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filename"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/run"
	"github.com/fetch/fetch/internal/run/naming"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// file is the move of one file or symlink, from name in the mover's source to newName in its target.
type file struct {
	*planner
	index         int
	mover         transfer.Mover
	name, newName string
	info          schemes.Info
	// isSymlink stands for all else too that is no file, such as a pipe. It is false if a server hides that.
	isSymlink bool
	// old is nil if nothing has the new name.
	old *schemes.Info
	// copied is nil until the target has a copy, for which the source is to be removed.
	copied *transfer.Moved
	// remove is nil until that copy is verified.
	remove func() error

	counted run.CountedFile
}

// finish reports a result. The first, which is about the target, also ends the file's progress.
func (f *file) finish(result transfer.Result) {
	f.counted.End(result)
	f.report(f.index, result)
}

func (f *file) url() *uri.URL  { return f.mover.Source.URL.Join(f.name) }
func (f *file) path() []string { return []string{f.newName} }

// findTarget chooses the new name. The file goes into target if that is known, or turns out, to be a folder.
func (f *file) findTarget(target *transfer.Folder, isFolder bool) error {
	if parent, name := target.Parent(); parent != nil && !isFolder {
		f.mover.Target, f.newName = parent, name
		if err := f.lookUpOld(); err != nil || f.old == nil || !f.old.Mode.IsDir() {
			return err
		}
	}
	f.mover.Target, f.newName = target, run.PathAtTarget(f.mover.Source, target, []string{f.name})[0]
	return f.lookUpOld()
}

func (f *file) lookUpOld() (err error) {
	target := f.mover.Target
	f.old, err = target.OrMissing(describe(f.ctx, target, f.newName))
	if errors.Is(err, fs.ErrPermission) && !errors.Is(err, schemes.ErrLogin) { // as some servers say of any missing file
		return nil
	}
	return err
}

// move renames or copies the file, and reports how that went.
func (f *file) move() {
	if err := f.tryNames(); err != nil {
		result := f.resultOfTarget("")
		result.Err = fault.Before("move", f.url(), err)
		f.finish(result)
	}
}

// tryNames moves the file to its new name or, if the caller wants a free one, to the first of the numbered names that will do.
func (f *file) tryNames() error {
	if f.old == nil && !f.isSingle { // another source may have taken the name, and a server may check no condition
		if err := f.lookUpOld(); err != nil {
			return err
		}
		if f.old != nil && !f.options.IfExists.NeverReplaces() {
			return fault.New(fs.ErrExist, "%s was written to during the move, so it is left as it is", f.shownTarget())
		}
	}
	wanted := f.newName
	for number := 1; number <= transfer.MaxNumber; number++ {
		err := f.tryName()
		if lostRace := f.old == nil && errors.Is(err, fault.ErrTaken); lostRace && f.options.IfExists.NeverReplaces() {
			if f.lookUpOld() == nil && f.old != nil { // it may be this run's own copy, after a lost reply
				err = f.tryName()
			}
		}
		if !errors.Is(err, fault.ErrTaken) {
			return err
		}
		switch f.options.IfExists {
		case options.Skip:
			f.finish(f.resultOfTarget(transfer.Skipped))
			return nil
		case options.Rename:
			f.newName = filename.Numbered(wanted, number)
		default:
			return transfer.ErrExists(f.shownTarget(), "exists")
		}
		if err := f.lookUpOld(); err != nil {
			return err
		}
	}
	return transfer.ErrNoFreeName
}

// tryName returns [fault.ErrTaken] if another file has the new name, and is to keep it.
func (f *file) tryName() error {
	if f.claims.Take(f.newName, f.url().String()) == naming.Contested {
		return fault.ErrTaken
	}
	if f.old == nil {
		return f.renameOrCopy()
	}
	if f.isRespelling() {
		return f.rename()
	}
	choice := f.options.IfExists
	if choice == options.Skip {
		return fault.ErrTaken
	}
	if err := f.checkSeparate(); err != nil {
		return err
	}
	// A copy that has the same bytes may be that of a run which was killed, so the move is finished.
	existing := transfer.Existing{Name: f.shownTarget(), IsDir: f.old.Mode.IsDir(), KeepIfEqual: choice.NeverReplaces()}
	action, err := transfer.Decide(choice, existing)
	if action == transfer.CompareFirst {
		if existing.Comparison, err = f.compare(); err != nil {
			return err
		}
		action, err = transfer.Decide(choice, existing)
	}
	switch action {
	case transfer.UpToDate:
		f.finish(f.resultOfTarget(transfer.Unchanged))
		f.copied = &transfer.Moved{Read: transfer.StampOf(f.url(), f.info), Copy: new(version.Of(*f.old))}
	case transfer.UseFreeName:
		return fault.ErrTaken
	case transfer.Replace:
		return f.renameOrCopy()
	}
	return err
}

// compare returns Same if the old file has the source's bytes, and all else that a copy would have.
// The source is then removed, so no digest that may be stale counts.
func (f *file) compare() (transfer.Comparison, error) {
	source, target := f.mover.Source, f.mover.Target
	areFiles := f.info.Mode.IsRegular() && f.old.Mode.IsRegular()
	lacksMetadata := source.IsStore() && target.IsStore() && !transfer.HoldsAllOf(f.info, *f.old)
	if !areFiles || lacksMetadata {
		return transfer.Different, nil
	}
	facts := transfer.Facts{
		Source: transfer.WithoutStaleDigest(f.info), Target: transfer.WithoutStaleDigest(*f.old),
		Proof: transfer.ByContent, SourceIsStore: source.IsStore(), TargetIsStore: target.IsStore(),
	}
	if comparison := transfer.Compare(facts); comparison != transfer.Unknown {
		return comparison, nil
	}
	return transfer.CompareContent(f.ctx,
		source.Content(f.ctx, f.url(), facts.Source, transfer.Exactly(&f.info)),
		target.Content(f.ctx, target.URL.Join(f.newName), facts.Target, transfer.Exactly(f.old)))
}

// renameOrCopy copies the file if its rename fails for any reason but that the name is taken.
func (f *file) renameOrCopy() error {
	if err := f.mover.Source.Remote.Transfer(f.url()).CheckSize(f.info.Size); err != nil {
		return err
	}
	if f.mover.CanRename() {
		if err := f.rename(); err == nil || errors.Is(err, fault.ErrTaken) {
			return err
		}
	}
	if f.isSymlink {
		info, err := f.mover.Source.Remote.Stat(f.ctx, f.url())
		if err != nil || !info.Mode.IsRegular() {
			return transfer.ErrCannotCopy
		}
		f.info = info
	}
	return f.copy()
}

func (f *file) rename() error {
	if !f.options.DryRun {
		old := f.old
		if old != nil && !old.Mode.IsRegular() { // a local symlink, which the handler would describe by its target
			old = &schemes.Info{Size: -1}
		}
		if err := f.mover.Rename(f.ctx, f.url(), f.path(), nil, old); err != nil {
			return err
		}
	}
	f.finish(f.resultOfTarget(transfer.Saved))
	f.finish(f.resultOfSource())
	return nil
}

func (f *file) copy() error {
	from, target := f.counted.Watch(f.mover.Source.Remote), f.mover.Target
	result := f.resultOfTarget(transfer.Saved)
	if !f.options.DryRun {
		if !target.IsLocal() {
			defer f.runner.StartUpload(f.info.Size)()
		}
		result = transfer.Copy(f.ctx, &transfer.Item{
			Source: &remote.File{Handle: from, URL: f.url(), Guard: from.NewGuard(f.newName, f.url()), Paced: !target.IsLocal()},
			Target: target, Path: f.path(),
			Planned: &transfer.Planned{Old: f.old, ModTime: func(opened schemes.Info) time.Time { return opened.ModTime }},
		})
	}
	if lostRace := f.old == nil && errors.Is(result.Err, fs.ErrExist); lostRace {
		return fault.ErrTaken
	}
	if f.finish(result); result.Err != nil {
		return nil //nolint:nilerr // it has been reported
	}
	f.copied = &transfer.Moved{Read: result.Version, Sent: result.Sent}
	if result.Stored != nil {
		f.copied.Copy = new(version.Of(*result.Stored))
	}
	return nil
}

// checkCopy verifies the copy of a file, if it has one, and prepares the removal of its source.
func (f *file) checkCopy(copies *copyListings) {
	if f.copied == nil {
		return
	}
	var err error
	f.copied.URL, f.copied.Path, f.copied.IsSymlink = f.url(), f.path(), f.isSymlink
	if f.remove, err = f.prepareRemoval(*f.copied, copies); err != nil {
		f.remove = func() error { return err }
	}
}

func (f *file) prepareRemoval(moved transfer.Moved, copies *copyListings) (remove func() error, err error) {
	if f.options.DryRun {
		return func() error { return nil }, nil
	}
	listed, err := copies.find(f.ctx, f.mover.Target, f.newName)
	if err != nil {
		return nil, err
	}
	copied, err := f.mover.VerifyCopy(f.ctx, moved, listed)
	if err != nil {
		return nil, err
	}
	return f.mover.PrepareRemoval(f.ctx, moved, copied)
}

// removeSource removes the source of a file whose copy is verified, and reports how that went.
func (f *file) removeSource() {
	if f.remove != nil {
		result := f.resultOfSource()
		result.Err = fault.Before("remove", f.url(), f.remove())
		f.finish(result)
	}
}

// resultOfTarget names a download by its source and its path, and anything else by its target.
func (f *file) resultOfTarget(status transfer.Status) transfer.Result {
	result := f.mover.Target.Result(f.path(), false, status)
	if result.Size = f.info.Size; f.mover.Target.IsLocal() {
		result.URL = f.url().Redacted()
	}
	return result
}

func (f *file) resultOfSource() transfer.Result {
	result := f.mover.Source.Result([]string{f.name}, false, transfer.Deleted)
	result.Size = f.info.Size
	return result
}

// shownTarget returns how an error calls the target.
func (f *file) shownTarget() string {
	if target := f.mover.Target; target.IsLocal() {
		return target.LocalPath(f.path())
	}
	return f.mover.Target.URL.Join(f.newName).Redacted()
}
