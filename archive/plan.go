package archive

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"path"
	"path/filepath"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filekind"
	"github.com/fetch/fetch/internal/base/filename"
	"github.com/fetch/fetch/internal/disk/provenance"
	"github.com/fetch/fetch/internal/options"
)

func (p *publication) plan(folder string) error {
	delete(p.folders, folder) // it exists, and keeps its own mode
	entries, err := p.list(folder)
	if err != nil {
		return err
	}
	place, err := filepath.EvalSymlinks(p.target.Join(folder))
	if err != nil {
		place = p.target.Join(folder) // some volumes on Windows cannot be resolved
	}
	for _, entry := range entries {
		if err := p.planEntry(path.Join(folder, entry.Name()), entry.IsDir(), place); err != nil {
			return err
		}
	}
	return nil
}

// planEntry plans for name, whose folder is really at place.
func (p *publication) planEntry(name string, isFolder bool, place string) error {
	old, err := p.target.Lstat(filepath.FromSlash(name))
	if err != nil {
		return err
	}
	if isFolder && old != nil {
		return p.planFolder(name, old)
	}
	// Links in the target can make two of the archive's folders one.
	landing := filepath.Join(place, path.Base(name))
	if other, taken := p.landings[landing]; taken {
		return errCollision(other, name, landing)
	}
	p.landings[landing] = name
	if old == nil {
		p.moves = append(p.moves, move{from: name, to: name})
		return nil
	}
	return p.planFile(name, old)
}

func (p *publication) planFolder(name string, old fs.FileInfo) error {
	if old.Mode().Type() == fs.ModeSymlink {
		// This looks through the link, and fails if that leaves the target.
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

func (p *publication) planFile(name string, old fs.FileInfo) error {
	switch {
	case p.isIdentical(name, old):
		if p.saving.Mode != 0 && filekind.IsFile(old) && filekind.Mode(old) != p.saving.Mode {
			p.otherModes = append(p.otherModes, name)
		}
	case p.saving.IfExists == options.Skip:
		p.skipped = true
	case p.saving.IfExists == options.Rename:
		return p.planRename(name)
	case old.IsDir():
		return fault.New(fs.ErrExist, "the folder %s is in the way of a file", p.target.Join(name))
	case p.saving.IfExists == options.Overwrite, p.saving.IfExists == options.Update && (isUntouched(p.named, old) || p.isOurs(name, old)):
		p.moves = append(p.moves, move{from: name, to: name, replaces: old})
	case p.saving.IfExists == options.Update && p.named != nil:
		return p.errEdited(name)
	default:
		return fault.Mark(fault.ChooseIfExists, fault.New(fs.ErrExist, "%s exists and differs", p.target.Join(name)))
	}
	return nil
}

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

func (p *publication) isIdentical(name string, old fs.FileInfo) bool {
	staged, err := p.root.Lstat(p.path(name))
	switch {
	case err != nil, filekind.Mode(staged).Type() != filekind.Mode(old).Type():
		return false
	case !filekind.IsFile(old):
		oldTarget, _ := p.root.Readlink(filepath.FromSlash(name))
		target, err := p.root.Readlink(p.path(name))
		return err == nil && target == oldTarget
	case staged.Size() != old.Size():
		return false
	}
	return p.startsStaged(name, old.Size())
}

// startsStaged reports that the first bytes of the staged file are those of the target's.
func (p *publication) startsStaged(name string, size int64) bool {
	digest := p.digest(p.path(name), size)
	return digest != nil && bytes.Equal(digest, p.digest(filepath.FromSlash(name), size))
}

func (p *publication) digest(name string, size int64) []byte {
	file, err := p.target.Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.CopyBuffer(hash, io.LimitReader(file, size), p.src.buffer); err != nil {
		return nil
	}
	return hash.Sum(nil)
}

// isOurs reports an untouched file from the same URL. A link holds no content
// and can have no attribute, so one may always take the place of another.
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
	noted, known := provenance.Read(file)
	return known && noted.Source == p.key && (noted.Untouched(old) || noted.IsTruncated(old) && p.startsStaged(name, old.Size()))
}
