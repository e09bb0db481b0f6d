package run

import (
	"io/fs"
	"path/filepath"

	"github.com/fetch/fetch/internal/base/filemode"
)

// This file gives the folders that a mirror makes the modes of their sources.

// noteTop asks for the mode of the source's own folder, which no listing shows.
func (m *mirror) noteTop() {
	m.folders.Make = m.makeFolderWithMode
	if start := m.plan.Start; filemode.AreExact(start) && !m.plan.HasPattern {
		info, _ := m.site.Stat(m.batch.ctx, start) // a server that describes no folder has no mode to keep
		m.folders.Note(nil, filemode.OfFolder(start, info.Mode))
	}
}

// provideFolders makes those down to path that have modes of their own.
func (m *mirror) provideFolders(path []string) {
	if !m.job.scope.Download.DryRun {
		_ = m.folders.Provide(path) // whatever is saved there meets the same error
	}
}

func (m *mirror) makeFolderWithMode(path []string, mode fs.FileMode) error {
	folder, release := m.batch.saver.folders.Get(m.top.dir)
	defer release()
	return folder.MkdirWithMode(filepath.Join(m.top.name, m.job.scope.Names.Path(path)), mode)
}
