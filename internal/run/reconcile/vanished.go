package reconcile

import (
	"cmp"
	"errors"
	"io/fs"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/run"
	"github.com/fetch/fetch/schemes"
)

// This file explains the source files that a move listed and then did not find. Another run may have
// moved them, which is no failure. But a source that has been unmounted or renamed gives the same answers.

var errSourceBack = fault.New(schemes.ErrChanged, "it was missing for a while, so it was not moved")

// vanishedFile waits for the end of the run, so that the source is checked once for all of them.
type vanishedFile struct {
	sourcePath []string
	// outcome is what to report if the file has really gone.
	outcome run.Outcome
}

// hasVanished reports that err is about a source file which has gone since it was listed.
// To a request with a condition, that looks like a change.
func (c *copier) hasVanished(sourcePath []string, err error) bool {
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, schemes.ErrChanged) {
		return false
	}
	now, err := c.source.lookUp(c.ctx, sourcePath)
	return now == nil && err == nil
}

// reportVanished fails each file unless its source is still there, and still lacks it.
func (p *plan) reportVanished() {
	// A store has no folders, and the prefix of one that was moved whole is empty.
	checkTop := once(func() error {
		return errorIf(!p.source.isStore() && !p.source.hasFolder(p.ctx, nil), errSourceGone)
	})
	forEach(p.syncer, p.copier.vanished.take(), func(f vanishedFile) {
		found, err := p.source.lookUp(p.ctx, f.sourcePath)
		err = cmp.Or(err, errorIf(found != nil, errSourceBack), checkTop(), p.absence.checkMovedFrom(f.sourcePath))
		if err != nil {
			p.fail(p.source.URL.Join(f.sourcePath...), err)
			return
		}
		p.report(f.outcome)
	})
}

// noteMovedFrom remembers a folder that a move takes files from.
func (a *absenceCheck) noteMovedFrom(path []string) {
	if a.job.Move && a.source.isLocal() {
		a.movedFrom[strings.Join(path, "/")] = a.identify(path)
	}
}

// checkMovedFrom wants the local folder that had the file at path, and not an empty mount point in its place.
func (a *absenceCheck) checkMovedFrom(path []string) error {
	folder := a.movedFrom[strings.Join(parentOf(path), "/")]
	if folder == nil {
		return nil
	}
	return a.checkFolders([]*sourceFolder{folder})
}
