package archive

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/base/filekind"
	"github.com/fetch/fetch/internal/base/openfiles"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/transfer"
)

// One goroutine is started for every entriesPerExaminer entries of a folder, up to maxExaminers.
const entriesPerExaminer, maxExaminers = 4, 4

// finding is what the target has under the name of a staged entry.
type finding struct {
	// old is nil if it has nothing.
	old fs.FileInfo
	// comparison is Same or Different, if there is an old and the entry is no folder.
	comparison transfer.Comparison
	err        error
}

// examine returns a finding for each entry of a staged folder. It changes nothing.
func (s *stage) examine(folder string, entries []fs.DirEntry) []finding {
	pair := folderPair{s.src.ctx, s.openPlace(s.path(folder)), s.openPlace(filepath.FromSlash(folder))}
	defer pair.staged.close()
	defer pair.target.close()
	findings := make([]finding, len(entries))
	var taken atomic.Int64
	work := func() {
		for i := taken.Add(1) - 1; i < int64(len(entries)); i = taken.Add(1) - 1 {
			f := pair.examine(entries[i])
			f.err = s.target.Fail("read", filepath.FromSlash(path.Join(folder, entries[i].Name())), f.err)
			findings[i] = f
		}
	}
	var others sync.WaitGroup
	for range min(len(entries)/entriesPerExaminer, maxExaminers, runtime.GOMAXPROCS(0), openfiles.Room()) - 1 {
		others.Go(work)
	}
	work()
	others.Wait()
	return findings
}

// place is the folder dir within root.
type place struct {
	root *disk.Root
	dir  string
}

// openPlace opens a folder within the target, so that its path is followed only once.
// One that cannot be opened, as when it may not be listed, is reached by its path each time.
func (s *stage) openPlace(dir string) place {
	if root, err := s.root.OpenRoot(dir); err == nil {
		return place{root: root}
	}
	return place{s.root, dir}
}

func (p place) close() {
	if p.dir == "" {
		p.root.Close()
	}
}

func (p place) lstat(name string) (fs.FileInfo, error) {
	return p.root.Lstat(filepath.Join(p.dir, name))
}

func (p place) readlink(name string) (string, error) {
	return p.root.Readlink(filepath.Join(p.dir, name))
}

func (p place) open(name string) (*os.File, error) {
	return p.root.OpenFile(filepath.Join(p.dir, name), os.O_RDONLY|disk.RegularFileFlag, 0)
}

// folderPair is a staged folder, and the one in the target that it goes into.
type folderPair struct {
	ctx            context.Context
	staged, target place
}

func (p folderPair) examine(entry fs.DirEntry) finding {
	old, err := p.target.lstat(entry.Name())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return finding{}
	case err != nil, entry.IsDir():
		return finding{old: old, err: err}
	}
	return finding{old: old, comparison: p.compare(entry.Name(), old)}
}

// compare returns Same or Different for the staged file and old, which has its name in the target.
func (p folderPair) compare(name string, old fs.FileInfo) transfer.Comparison {
	staged, err := p.staged.lstat(name)
	if err != nil || filekind.Mode(staged).Type() != filekind.Mode(old).Type() {
		return transfer.Different
	}
	if !filekind.IsFile(old) {
		oldTarget, _ := p.target.readlink(name)
		if target, err := p.staged.readlink(name); err == nil && target == oldTarget {
			return transfer.Same
		}
		return transfer.Different
	}
	answer := transfer.Compare(transfer.Facts{Source: fetch.Info{Size: staged.Size()}, Target: fetch.Info{Size: old.Size()}, Proof: transfer.ByContent})
	if answer == transfer.Unknown {
		answer = p.compareStart(name, old.Size())
	}
	return answer
}

// compareStart compares the first size bytes of the staged file with the target's file. One that cannot be read is Different.
func (p folderPair) compareStart(name string, size int64) transfer.Comparison {
	staged, err := p.staged.open(name)
	if err != nil {
		return transfer.Different
	}
	defer staged.Close()
	old, err := p.target.open(name)
	if err != nil {
		return transfer.Different
	}
	defer old.Close()
	answer, _ := transfer.CompareBytes(p.ctx, io.LimitReader(staged, size), old) // Unknown, if it fails
	return cmp.Or(answer, transfer.Different)
}
