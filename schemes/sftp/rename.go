package sftp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/tempname"
	"github.com/fetch/fetch/internal/wire/replace"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

func (h *handler) Rename(ctx context.Context, req *schemes.Request, to *uri.URL) error {
	from, fromErr := remotePath(req.URL)
	name, toErr := remotePath(to)
	if err := cmp.Or(fromErr, toErr); err != nil {
		return err
	}
	isFolder := req.NoReplace && strings.HasSuffix(from, "/")
	if isFolder {
		from, name = strings.TrimRight(from, "/"), strings.TrimRight(name, "/")
	}
	if !hasBaseName(from) || !hasBaseName(name) {
		return schemes.ErrIsDir
	}
	return h.attempt(ctx, req, 0, func(a *replace.Attempt, s *session, _ string) error {
		if req.NoReplace {
			return s.moveToFreeName(from, name, isFolder)
		}
		return s.move(a, from, name)
	})
}

// move is one attempt to rename a caller's file.
func (s *session) move(a *replace.Attempt, from, to string) error {
	if err := s.checkMove(from, to, false); err != nil {
		return err
	}
	old, err := s.lstatWithFallback(to)
	switch {
	case isLost(err):
		return err
	case !errors.Is(err, fs.ErrNotExist) && s.kindOf(to, old) == aFolder:
		return reject(schemes.ErrIsDir, "the new name is that of a folder")
	case old != nil && old.Mode()&fs.ModeDevice != 0:
		return reject(fs.ErrInvalid, "the target is not a regular file")
	}
	s.changedServer = true
	err = s.rename(from, to)
	switch {
	case !isRefusal(err):
		return err
	case !errors.Is(err, fs.ErrNotExist) && s.isOccupied(to):
		return a.Swap(s, from, to, beside(to, tempname.Hidden()+".old"))
	}
	return s.renameIntoNewFolder(from, to, s.rename, err)
}

// moveToFreeName is move for a rename that must replace nothing. Plain SFTP's replaces no file, but some servers' does.
func (s *session) moveToFreeName(from, to string, isFolder bool) error {
	if err := s.checkMove(from, to, isFolder); err != nil {
		return err
	}
	switch _, err := s.lstatWithFallback(to); {
	case err == nil:
		return fault.ErrTaken
	case isLost(err):
		return err
	}
	s.changedServer = true
	err := s.client.Rename(from, to)
	switch {
	case !isRefusal(err):
		return err
	case !errors.Is(err, fs.ErrNotExist) && s.isOccupied(to):
		return fault.ErrTaken
	}
	return s.renameIntoNewFolder(from, to, s.client.Rename, err)
}

// checkMove refuses a source of another kind than was asked for, and a new name that would make a folder named "~".
func (s *session) checkMove(from, to string, wantsFolder bool) error {
	source, err := s.lstatWithFallback(from)
	if err != nil && !isRefusalToAnswer(err) {
		return err
	}
	switch isFolder := s.kindOf(from, source) == aFolder; {
	case isFolder && !wantsFolder:
		return schemes.ErrIsDir
	case wantsFolder && !isFolder:
		return schemes.ErrNotDir
	}
	return s.checkTilde(to)
}

// isOccupied reports a file or symlink at name. If the server will not say, it must be readable as a file, so that no folder is ever moved aside.
func (s *session) isOccupied(name string) bool {
	stat, err := s.lstatWithFallback(name)
	if err != nil {
		return isRefusalToAnswer(err) && s.readsAsFile(name)
	}
	return !s.isFolder(name, stat)
}

// renameIntoNewFolder handles a refused rename: it makes any folders that the new name lacks, and tries again.
func (s *session) renameIntoNewFolder(from, to string, rename func(from, to string) error, refusal error) error {
	folder := beside(to, "")
	if folder == beside(from, "") {
		return refusal
	}
	for above := strings.TrimRight(folder, "/"); hasBaseName(above); above = path.Dir(above) {
		stat, _ := s.client.Stat(above)
		if isKnown := stat != nil && hasType(stat); isKnown && !stat.IsDir() {
			return reject(schemes.ErrNotDir, fmt.Sprintf("%q is not a folder", above))
		}
	}
	mkdirErr := s.makeFolder(folder, 0) // another call may have been first
	err := rename(from, to)
	if errors.Is(err, fs.ErrNotExist) && errors.Is(mkdirErr, fs.ErrPermission) {
		return mkdirErr
	}
	return err
}

// rename renames a file, by OpenSSH's extension if possible, which replaces a file in one step. A server
// may announce it and still refuse it.
func (s *session) rename(from, to string) error {
	if _, ok := s.client.HasExtension("posix-rename@openssh.com"); ok {
		err := s.client.PosixRename(from, to)
		if !isRefusal(err) || errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return s.client.Rename(from, to)
}
