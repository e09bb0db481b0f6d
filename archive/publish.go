package archive

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filekind"
	"github.com/fetch/fetch/internal/base/filename"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/disk/partfile"
	"github.com/fetch/fetch/internal/disk/provenance"
	"github.com/fetch/fetch/internal/transfer"
)

// publication is the list of renames that move the staged files into the target.
// All are planned before any is made, so a refusal changes nothing.
type publication struct {
	*stage
	moves []move
	// landings maps real paths in the target to the staged names that go there.
	landings map[string]string
	// otherModes are the files that have their members' bytes, but not the mode that is asked for.
	otherModes []string
	skipped    bool
}

type move struct {
	from, to string
	// replaces is the file at to, as the plan saw it, or nil.
	replaces fs.FileInfo
}

func (s *stage) publish() (fetch.Status, error) {
	p, err := s.prepare()
	if err == nil {
		err = p.commit()
		s.indexOrigins()
	}
	switch {
	case err != nil:
		return fetch.Failed, err
	case len(p.moves) > 0:
		return fetch.Saved, nil
	case p.skipped:
		return fetch.Skipped, nil
	}
	return fetch.Unchanged, nil
}

// prepare plans the renames and sets the staged files' modes. It does all the slow
// work, and changes nothing outside the stage.
func (s *stage) prepare() (*publication, error) {
	s.leaveFolders() // Windows refuses to move an open folder
	if err := s.backlog.wait(); err != nil {
		return nil, err
	}
	p := &publication{stage: s, landings: map[string]string{}}
	if err := p.plan("."); err != nil {
		return nil, err
	}
	p.narrowFolders()
	for _, m := range p.moves {
		if m.replaces != nil {
			p.prepareReplacement(p.path(m.from), filepath.FromSlash(m.to), m.replaces)
		}
	}
	return p, s.src.ctx.Err()
}

// commit makes the renames. It checks all the targets first, so that a refusal changes
// nothing, and each again just before its rename, since many renames take a while.
func (p *publication) commit() error {
	for _, m := range p.moves {
		if err := p.checkStillAsPlanned(m); err != nil {
			return err
		}
	}
	for _, m := range p.moves {
		if err := p.checkStillAsPlanned(m); err != nil {
			return err
		}
		if err := p.rename(m); err != nil {
			return err
		}
	}
	for _, name := range p.otherModes {
		if err := p.root.Chmod(filepath.FromSlash(name), p.saving.Mode); err != nil {
			return fault.Local(err)
		}
	}
	// Folders come last and deepest first, since their modes may forbid the rest.
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(p.folders))) {
		if m := p.folders[name]; m != nil {
			_ = p.root.SetModTime(filepath.FromSlash(name), m.modTime) // some file systems keep no times
			if m.permissions()&fillFolder != fillFolder {
				p.narrow(filepath.FromSlash(name), m.permissions())
			}
		}
	}
	return nil
}

// rename replaces nothing but the file that the plan saw.
func (p *publication) rename(m move) error {
	from, to := p.path(m.from), filepath.FromSlash(m.to)
	if m.replaces != nil {
		return fault.Local(p.root.Rename(from, to))
	}
	err := disk.RenameNew(p.root, from, to)
	if errors.Is(err, fs.ErrExist) {
		return p.errEdited(m.to)
	}
	return fault.Local(err)
}

func (p *publication) checkStillAsPlanned(m move) error {
	now, err := p.target.Lstat(filepath.FromSlash(m.to))
	if now != nil && !isUntouched(m.replaces, now) {
		return p.errEdited(m.to)
	}
	return err
}

// isUntouched is [partfile.IsUntouched], but also counts a change of mode, since a
// staged replacement has already inherited the old one.
func isUntouched(before, now fs.FileInfo) bool {
	return partfile.IsUntouched(before, now) && before.Mode() == now.Mode()
}

func (p *publication) errEdited(name string) error {
	return fault.New(fs.ErrExist, "%s was changed while the archive was being unpacked, and is kept", p.target.Join(name))
}

// plan plans the moves for all that is staged below folder, which exists in the target.
func (p *publication) plan(folder string) error {
	delete(p.folders, folder) // it exists, and keeps its own mode
	entries, err := p.list(folder)
	if err != nil {
		return err
	}
	realDir, err := filepath.EvalSymlinks(p.target.Join(folder))
	if err != nil {
		realDir = p.target.Join(folder) // some volumes on Windows cannot be resolved
	}
	for i, found := range p.examine(folder, entries) {
		if err := p.planEntry(path.Join(folder, entries[i].Name()), entries[i].IsDir(), found, realDir); err != nil {
			return err
		}
	}
	return nil
}

// planEntry plans for name, whose folder is really at realDir.
func (p *publication) planEntry(name string, isFolder bool, found finding, realDir string) error {
	if found.err != nil {
		return found.err
	}
	old := found.old
	if isFolder && old != nil {
		return p.planFolder(name, old)
	}
	// Symlinks in the target can make two of the archive's folders one.
	landing := filepath.Join(realDir, path.Base(name))
	if other, taken := p.landings[landing]; taken {
		return errCollision(other, name, landing)
	}
	p.landings[landing] = name
	if old == nil {
		p.moves = append(p.moves, move{from: name, to: name})
		return nil
	}
	return p.planFile(name, old, found.comparison)
}

func (p *publication) planFolder(name string, old fs.FileInfo) error {
	if old.Mode().Type() == fs.ModeSymlink {
		if err := disk.CheckSymlinks(p.target.Join(name)); err != nil {
			return err
		}
		// This looks through the symlink, and fails if that leaves the target.
		inside, err := p.target.Lstat(filepath.FromSlash(name) + string(filepath.Separator) + ".")
		if err != nil && !errors.Is(err, fetch.ErrLocal) {
			return err
		}
		if err := p.dropMovedLinks(name); err != nil {
			return err
		}
		old = inside
	}
	if old == nil || !old.IsDir() {
		return fault.New(fs.ErrExist, "%s is in the way of a folder", p.target.Join(name))
	}
	return p.plan(name)
}

// planFile plans for a file or symlink whose name old has.
func (p *publication) planFile(name string, old fs.FileInfo, comparison transfer.Comparison) error {
	existing := transfer.Existing{Name: p.target.Join(name), IsDir: old.IsDir(), Comparison: comparison, KeepIfEqual: true}
	if existing.Comparison != transfer.Same {
		existing.CannotReplace = p.whyNotReplace(name, old)
	}
	action, err := transfer.Decide(p.saving.IfExists, existing)
	switch action {
	case transfer.UpToDate:
		if hasOtherMode := p.saving.Mode != 0 && filekind.Mode(old) != p.saving.Mode; hasOtherMode && filekind.IsFile(old) {
			p.otherModes = append(p.otherModes, name)
		}
	case transfer.Skip:
		p.skipped = true
	case transfer.UseFreeName:
		delete(p.unindexed, name) // the file at that name stays the user's
		return p.planRename(name)
	case transfer.Replace:
		p.moves = append(p.moves, move{from: name, to: name, replaces: old})
	}
	return err
}

// whyNotReplace returns why Update may not replace old, or nil if it may.
func (p *publication) whyNotReplace(name string, old fs.FileInfo) error {
	switch {
	case isUntouched(p.named, old), p.isOurs(name, old):
		return nil
	case p.named != nil:
		return p.errEdited(name)
	}
	return transfer.ErrExists(p.target.Join(name), "exists and differs")
}

// planRename plans a numbered name that neither the target nor the archive has.
func (p *publication) planRename(name string) error {
	for n := 1; ; n++ {
		other := path.Join(path.Dir(name), filename.Numbered(path.Base(name), n))
		taken, err := p.target.Lstat(filepath.FromSlash(other))
		if _, stagedErr := p.root.Lstat(p.path(other)); taken == nil && stagedErr != nil {
			p.moves = append(p.moves, move{from: name, to: other})
			return err
		}
	}
}

// isOurs reports an untouched file from the same URL. A symlink holds no content
// and can have no attribute, so one may always replace another.
func (p *publication) isOurs(name string, old fs.FileInfo) bool {
	if !filekind.IsFile(old) {
		_, isLink := p.links[name]
		return isLink && old.Mode().Type() == fs.ModeSymlink
	}
	file, err := p.target.Open(filepath.FromSlash(name))
	if err != nil {
		return false
	}
	defer file.Close()
	origin, known := provenance.Read(p.src.ctx, file)
	if !known || origin.Source != p.key {
		return false
	}
	top := folderPair{p.src.ctx, place{p.root, p.name}, place{p.root, "."}}
	wasCutShort := origin.IsTruncated(old) && top.compareStart(filepath.FromSlash(name), old.Size()) == transfer.Same
	return wasCutShort || origin.Untouched(old)
}
