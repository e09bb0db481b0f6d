package archive

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/disk/partfile"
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
	s.leaveFolder()
	p := &publication{stage: s, landings: map[string]string{}}
	if err := p.plan("."); err != nil {
		return nil, err
	}
	for name, m := range p.folders {
		if m != nil {
			p.narrow(p.path(name), m.permissions()|fillFolder)
		}
	}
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
			_ = p.root.Chtimes(filepath.FromSlash(name), time.Time{}, m.modTime) // some file systems keep no times
			p.narrow(filepath.FromSlash(name), m.permissions())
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
