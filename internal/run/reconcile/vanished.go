package reconcile

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/memo"
	"github.com/fetch/fetch/internal/run"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/schemes"
)

// This file explains the source files that a move listed and then did not find. Another run may have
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
