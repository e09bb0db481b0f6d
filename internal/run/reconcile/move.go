package reconcile

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/memo"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/run"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// moves removes the sources of a move. That comes after every write, so
// that no later one can replace a copy which has already been verified.
type moves struct {
	*syncer
	mover transfer.Mover
	// queued waits for removeSources, and vanished for reportVanished.
	queued   collector[movedFile]
	vanished collector[vanishedFile]
	// kept has the names in queued that another was stored onto, or that the target lacks after all.
	kept map[string]bool
	// listedCopies has the target's entries for the files that this run has stored, by the source's names.
	listedCopies map[string]*schemes.Info
	// markers is used only by the goroutine that plans.
	markers sourceMarkers
}

// movedFile is what is kept of a [file] until its source is removed.
type movedFile struct {
	transfer.Moved
	sourcePath []string
}

func newMoves(r *syncer) *moves {
	return &moves{
		syncer: r, mover: transfer.Mover{Source: r.source, Target: r.target},
		kept: map[string]bool{}, listedCopies: map[string]*schemes.Info{},
	}
}

// checkOld checks a target file that a move would keep or replace: it must not be the source itself,
// and an object counts as equal only if it has the source's metadata too.
func (m *moves) checkOld(f *file) error {
	reallyMoves := m.options.Move && !m.dryRun
	if usesOld := f.old != nil && m.options.IfExists != options.Skip; !reallyMoves || !usesOld {
		return nil
	}
	if err := m.overlap.checkSeparate(parentOf(f.sourcePath), parentOf(f.path)); err != nil {
		if errors.Is(err, transfer.ErrOverlap) {
			m.runner.Abort(err)
		}
		return err
	}
	if isBetweenStores := m.source.IsStore() && m.target.IsStore(); !isBetweenStores || !f.isEqual() {
		return nil
	}
	source, sourceErr := m.source.LookUp(m.ctx, f.sourcePath)
	copied, copyErr := m.target.LookUp(m.ctx, f.path)
	if bothExist := source != nil && copied != nil; !bothExist || !transfer.HoldsAllOf(*source, *copied) {
		f.comparison = transfer.Different
	}
	return errors.Join(sourceErr, copyErr)
}

// queue has the source of a file that the target now has removed in the end.
func (m *moves) queue(f *file) {
	if m.options.Selection.Filter.Protects(f.sourcePath, false) {
		m.warn("copied but not removed, since an exclude matches the end of its path", f.url)
		return
	}
	moved := transfer.Moved{URL: f.url, Path: f.path, Read: f.read, Sent: f.sent, IsSymlink: f.isSymlink}
	if f.old != nil {
		moved.Copy = new(version.Of(*f.old))
	}
	if m.dryRun {
		moved.Read.Size = f.info.Size
	}
	m.queued.add(movedFile{moved, f.sourcePath})
}

// keepSource keeps the source of the file at path from being removed.
func (m *moves) keepSource(path []string) { m.kept[strings.Join(path, "/")] = true }

// removeSymlinks comes before any file goes, since a symlink is checked through the file that it leads to.
func (m *moves) removeSymlinks() {
	var symlinks []movedFile
	for _, f := range m.takeQueued() {
		if f.IsSymlink {
			symlinks = append(symlinks, f)
		} else {
			m.queued.add(f)
		}
	}
	if m.target.IsStore() && !m.dryRun {
		symlinks = m.withoutHiddenCopies(symlinks)
	}
	var removals collector[func()] // one may lead to another, so all are checked before any goes
	run.Each(m.runner, symlinks, func(f movedFile) {
		if remove := m.prepareRemoval(f); remove != nil {
			removals.add(remove)
		}
	})
	run.Each(m.runner, removals.take(), func(remove func()) { remove() })
}

func (m *moves) takeQueued() []movedFile {
	return slices.DeleteFunc(m.queued.take(), func(f movedFile) bool { return m.kept[strings.Join(f.Path, "/")] })
}

// removeSources removes the rest. hasRenamed says that some have gone already, by a rename.
func (m *moves) removeSources(hasRenamed bool) {
	files := m.takeQueued()
	if m.target.IsStore() && !m.dryRun {
		files = m.withoutHiddenCopies(files)
	}
	// A marker goes ahead of its folder's files, so that an interrupted run leaves none that looks like a file.
	emptied, others := m.markers.split(files)
	if !m.dryRun {
		run.Each(m.runner, emptied, func(marker folderMarker) { m.removeMarker(m.source, marker) })
	}
	run.Each(m.runner, files, m.removeSource)
	m.removeUnusedMarkers(m.source, others) // another shard may have taken the rest
	if mayHaveEmptied := len(files) > 0 && !m.dryRun || hasRenamed; mayHaveEmptied && m.source.IsStore() {
		m.removeOwnMarker()
	}
}

func (m *moves) removeSource(f movedFile) {
	if remove := m.prepareRemoval(f); remove != nil {
		remove()
	}
}

// prepareRemoval verifies the copy of f, and returns a function that removes its source and reports that.
// If the source is to stay, it reports f itself, and returns nil.
func (m *moves) prepareRemoval(f movedFile) func() {
	if m.dryRun {
		m.reportSource(f, nil)
		return nil
	}
	copied, err := m.mover.VerifyCopy(m.ctx, f.Moved, m.listedCopies[strings.Join(f.Path, "/")])
	if err != nil {
		m.reportSource(f, err)
		return nil
	}
	remove, err := m.mover.PrepareRemoval(m.ctx, f.Moved, copied)
	if err != nil {
		m.reportUnlessVanished(f, err)
		return nil
	}
	return func() { m.reportUnlessVanished(f, remove()) }
}

// reportUnlessVanished leaves a source that has gone to [moves.reportVanished].
func (m *moves) reportUnlessVanished(f movedFile, err error) {
	mayDangle := f.IsSymlink && !m.source.IsLocal() // a server then says that there is none
	if !mayDangle && m.hasVanished(f.sourcePath, err) {
		m.vanished.add(vanishedFile{f.sourcePath, m.resultOfSource(f.sourcePath, f.URL, f.Read.Size)})
		return
	}
	m.reportSource(f, err)
}

func (m *moves) reportSource(f movedFile, err error) {
	result := m.resultOfSource(f.sourcePath, f.URL, f.Read.Size)
	result.Err = fault.Before("remove", f.URL, err)
	m.report(result)
}

func (m *moves) resultOfSource(path []string, u *uri.URL, size int64) transfer.Result {
	result := m.source.Result(path, false, transfer.Deleted)
	result.URL, result.Size = u.Redacted(), size
	return result
}

// The rest explains the source files that a move listed and then did not find. Another run may have
// moved them, which is no failure. But a source that has been unmounted or renamed gives the same answers.

var errSourceBack = fault.New(schemes.ErrChanged, "it was missing for a while, so it was not moved")

// vanishedFile waits for the end of the run, so that the source is checked once for all of them.
type vanishedFile struct {
	sourcePath []string
	// result is what to report if the file has really gone.
	result transfer.Result
}

// hasVanished reports that err is about a source file which has gone since it was listed.
// To a request with a condition, that looks like a change.
func (m *moves) hasVanished(sourcePath []string, err error) bool {
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, schemes.ErrChanged) {
		return false
	}
	now, err := m.source.LookUp(m.ctx, sourcePath)
	return now == nil && err == nil
}

// reportVanished fails each file unless its source is still there, and still lacks it.
func (m *moves) reportVanished(absence *absenceCheck) {
	// A store has no folders, and the prefix of one that was moved whole is empty.
	checkTop := memo.Once(func() error {
		return errorIf(!m.source.IsStore() && !m.source.HasFolder(m.ctx, nil), errSourceGone)
	})
	run.Each(m.runner, m.vanished.take(), func(f vanishedFile) {
		found, err := m.source.LookUp(m.ctx, f.sourcePath)
		if found != nil {
			err = errSourceBack
		}
		if err == nil {
			err = checkTop()
		}
		if err == nil {
			err = absence.checkMovedFrom(f.sourcePath)
		}
		if err != nil {
			m.fail(m.source.URL.Join(f.sourcePath...), err)
			return
		}
		m.report(f.result)
	})
}

// noteMovedFrom remembers a folder that a move takes files from.
func (a *absenceCheck) noteMovedFrom(path []string) {
	if a.options.Move && a.source.IsLocal() {
		a.movedFrom[strings.Join(path, "/")] = a.identify(path)
	}
}

// checkMovedFrom checks that the local folder which had the file at path is still there, and is no empty mount point now.
func (a *absenceCheck) checkMovedFrom(path []string) error {
	folder := a.movedFrom[strings.Join(parentOf(path), "/")]
	if folder == nil {
		return nil
	}
	return a.checkFolders([]*sourceFolder{folder})
}
