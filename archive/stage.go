package archive

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filekind"
	"github.com/fetch/fetch/internal/base/tempname"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/disk/inherit"
	"github.com/fetch/fetch/internal/disk/partfile"
	"github.com/fetch/fetch/internal/options"
)

// lockTimeout is how long to wait for another process's whole extraction, since
// that does not write to the lock meanwhile.
const lockTimeout = time.Hour

// stage is the folder, within the target, where members wait to be published.
// Paths below it have slashes. Symlinks are made last, so that no member is
// written through one.
type stage struct {
	Unpacker
	saving *options.Save
	src    *source
	// key identifies the archive's URL, which may hold secrets.
	key string

	target  *disk.Folder
	made    bool
	lock    *partfile.Draft
	root    *disk.Root // of the target
	linker  linker     // root, but for tests
	name    string     // within the target
	folders map[string]*member
	links   map[string]string
	// claims says which member has each name of a file or symlink.
	claims    map[string]identity
	pathBytes int64
	// entered has the folder where the last member went, after some of those above it.
	entered []*openFolder
	// escape makes one name of a path fit for the disk.
	escape func(string) string
	// backlog has the files that are created, but not yet complete.
	backlog *backlog
	// unindexed has the files whose disk took no origin. The backlog adds to it under unindexedMu.
	unindexed   map[string]stagedOrigin
	unindexedMu sync.Mutex

	// named, if not nil, is a file that may be replaced for as long as it is untouched.
	named fs.FileInfo
	// keepsModes says that a file takes on the mode of the one that it replaces.
	keepsModes bool
}

func newStage(ctx context.Context, u Unpacker, saving *options.Save, src *source, dir string) (*stage, error) {
	hash := sha256.Sum256([]byte("archive " + src.given))
	s := &stage{Unpacker: u, saving: saving, src: src, key: fmt.Sprintf("%x", hash[:16]), target: &disk.Folder{Path: dir},
		folders: map[string]*member{".": nil}, links: map[string]string{}, claims: map[string]identity{},
		unindexed: map[string]stagedOrigin{}, backlog: newBacklog(ctx)}
	_, err := os.Stat(dir)
	s.made = err != nil
	if err := s.open(ctx); err != nil {
		s.discard()
		return nil, err
	}
	return s, nil
}

// open locks and creates the staging folder for this URL, after removing what a killed run left there.
func (s *stage) open(ctx context.Context) (err error) {
	stem := ".archive-" + s.key[:16]
	s.lock, err = partfile.Lock(ctx, s.target, stem, lockTimeout, func() {
		s.src.logger.WarnContext(s.src.ctx, "waiting for another process that is unpacking this archive", "path", s.target.Path)
	})
	if err != nil {
		return err
	}
	s.name = stem + tempname.StageSuffix
	s.src.scratch = s.lock
	if s.root, err = disk.OpenRoot(s.target.Path); err != nil {
		return fault.Local(err)
	}
	s.linker = s.root
	if err := s.lock.Reset(); err != nil {
		return fault.Local(err)
	}
	if err := s.root.RemoveAll(s.name); err != nil {
		return fault.Local(err)
	}
	if err := s.root.Mkdir(s.name, 0o700); err != nil {
		return fault.Local(err)
	}
	return s.chooseEscape()
}

func (s *stage) discard() {
	s.leaveFolders()
	_ = s.backlog.wait()
	if s.root != nil {
		_ = s.root.RemoveAll(s.name)
		s.root.Close()
	}
	if s.lock != nil {
		s.lock.Discard()
	}
	s.target.Close()
	if s.made {
		_ = os.Remove(s.target.Path) // only if it is empty
	}
}

func (s *stage) path(name string) string { return filepath.Join(s.name, filepath.FromSlash(name)) }

// list returns a staged folder's entries, in order. An [fs.FS] would refuse a path that is not UTF-8.
func (s *stage) list(folder string) ([]fs.DirEntry, error) {
	dir, err := s.root.Open(s.path(folder))
	if err != nil {
		return nil, fault.Local(err)
	}
	defer dir.Close()
	entries, err := dir.ReadDir(-1)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return cmp.Compare(a.Name(), b.Name()) })
	return entries, fault.Local(err)
}

func (s *stage) addAll() error {
	if err := s.src.walk(s.add); err != nil {
		return err
	}
	if allStripped := len(s.folders) == 1 && s.StripComponents > 0 && len(s.claims) == 0; allStripped {
		return fault.New(fs.ErrNotExist, "no member is left once %d names are stripped from its path", s.StripComponents)
	}
	return s.makeSymlinks()
}

func (s *stage) add(m *member) error {
	name, err := s.localName(m.name)
	isNamelessData := err == nil && samePath(m.name, ".") && m.mode.IsRegular() && m.size > 0
	switch {
	case isNamelessData:
		return fault.New(fault.ErrBlocked, "a member that holds data has no name")
	case err != nil, name == "", s.StripComponents > 0 && isFinderMetadata(m):
		return err
	case m.mode.IsDir():
		err = s.makeFolder(name)
		s.folders[name] = &member{mode: m.mode, modTime: m.modTime, hasNoMode: m.hasNoMode}
		return err
	}
	if err := s.makeFolder(path.Dir(name)); err != nil {
		return err
	}
	switch {
	case m.hardLink:
		return s.addHardLink(name, m)
	case m.mode.IsRegular():
		return s.addFile(name, m)
	case m.mode.Type() == fs.ModeSymlink:
		return s.addSymlink(name, m)
	}
	if err := s.backlog.wait(); err != nil { // nothing after a failure is warned of
		return err
	}
	s.src.logger.WarnContext(s.src.ctx, "left out a member that is a device or a pipe", "member", m.name)
	return nil
}

func (s *stage) makeFolder(name string) error {
	if _, made := s.folders[name]; made {
		return nil
	}
	parent := path.Dir(name)
	if _, made := s.folders[parent]; !made {
		// A folder that is only implied counts too.
		if err := s.src.count(); err != nil {
			return err
		}
		if err := s.makeFolder(parent); err != nil {
			return err
		}
	}
	within, err := s.enterFolder(parent)
	if err != nil {
		return err
	}
	err = within.root.Mkdir(path.Base(name), 0o777)
	_, isLink := s.links[name]
	isFile := errors.Is(err, fs.ErrExist) && !s.isFolder(name)
	if isLink || isFile {
		return errConflict(name)
	} else if err != nil && !errors.Is(err, fs.ErrExist) {
		return fault.Local(err)
	}
	s.folders[name] = nil
	return s.countPathBytes(name)
}

func (s *stage) isFolder(name string) bool {
	info, err := s.root.Lstat(s.path(name))
	return err == nil && info.IsDir()
}

// Everything here is best effort, since some file systems keep no times, modes or owners.

// The permissions that the owner needs while a file or folder is being filled.
const fillFile, fillFolder = 0o600, 0o700

// narrow takes away the permissions that are not allowed. It adds none, so the
// umask, which applied when the file was made, still holds.
func (s *stage) narrow(path string, allowed fs.FileMode) {
	info, err := s.root.Lstat(path)
	if err == nil && info.Mode().Perm()&^allowed != 0 {
		_ = s.root.Chmod(path, info.Mode()&(allowed|fs.ModeSetgid))
	}
}

// narrowFolders gives the staged folders their members' modes, but still lets the owner move them.
func (s *stage) narrowFolders() {
	var asMade fs.FileInfo // all were made with one mode, which most archives allow
	for name, m := range s.folders {
		if m == nil {
			continue
		}
		if asMade == nil {
			asMade, _ = s.root.Lstat(s.path(name))
		}
		if allowed := m.permissions() | fillFolder; asMade == nil || asMade.Mode().Perm()&^allowed != 0 {
			s.narrow(s.path(name), allowed)
		}
	}
}

// prepareReplacement gives the staged file at path the owner and ACL of old, which is at
// name, and no permission to read or write that old did not give. It also flushes it.
func (s *stage) prepareReplacement(path, name string, old fs.FileInfo) {
	staged, err := s.root.Lstat(path)
	if err != nil || !filekind.IsFile(staged) {
		return
	}
	_ = s.root.Chmod(path, fillFile) // its own mode may forbid opening it
	file, err := s.root.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return
	}
	defer file.Close()
	mode := staged.Mode()
	if filekind.IsFile(old) {
		mode = s.modeOfReplacement(mode, inherit.From(old, s.target.Join(name), file))
	}
	_ = file.Chmod(mode)
	_ = file.Sync()
}

// modeOfReplacement returns the mode of a file that replaces another. An extracted member keeps its
// own mode, within the inherited one. If it is now a program, whoever may read it may also run it.
func (s *stage) modeOfReplacement(own, inherited fs.FileMode) fs.FileMode {
	switch {
	case s.saving.Mode != 0:
		return own
	case s.keepsModes:
		return inherited
	}
	mayRun := inherited & 0o444 >> 2
	return own & (inherited | mayRun)
}
