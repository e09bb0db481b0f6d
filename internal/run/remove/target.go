package remove

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/internal/walk"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// target is one argument: a file, a folder, or a pattern and the folder at which that starts.
type target struct {
	*remover
	index int

	// holder and path address the name itself, and folder addresses what is below it.
	holder *transfer.Folder
	path   []string
	folder *transfer.Folder
	// disk holds those two open, if they are local, from the first removal in each.
	disk transfer.Disk
	// name is empty if the spelling has none, as that of a root has.
	name string
	// wantsFolder says that the name is followed by a slash.
	wantsFolder bool
	// pattern, if not nil, is a URL that ends in the pattern. matchesFolders says that the pattern ends in a slash.
	pattern        *uri.URL
	matchesFolders bool

	// The rest is set by find.

	// file is nil for a folder. isUndescribed says that the server would not say what it is.
	file                  *schemes.Info
	isUndescribed, isRoot bool
	findErr               error
	// realPath is the folder's path without symlinks, or empty if the server does not tell.
	realPath string
}

// url returns the URL that the target's failures are about.
func (t *target) url() *uri.URL {
	if t.wantsFolder {
		return t.folder.URL
	}
	return t.holder.URL.Join(t.path...)
}

// globs returns the pattern's glob for each level, or nil if there is none.
func (t *target) globs() walk.Pattern {
	if t.pattern == nil {
		return nil
	}
	_, globs, _ := walk.SplitGlob(t.pattern) // the walk reports a bad one
	return globs
}

// key is equal for two arguments that mean the same.
func (t *target) key() string {
	if t.pattern != nil {
		return t.url().String() + "\x00" + t.pattern.String()
	}
	return t.url().String()
}

// parse splits an argument, and asks no server. It returns a target even if it fails.
func (r *remover) parse(index int, arg Argument) (*target, error) {
	t := &target{remover: r, index: index}
	if arg.URL == nil {
		return t, t.parsePath(arg.Path)
	}
	return t, t.parseURL(arg.URL)
}

func (t *target) parseURL(u *uri.URL) error {
	h := t.handle.At(u)
	if t.options.Selection.Glob {
		start, pattern, err := walk.SplitGlob(u)
		switch {
		case err != nil:
			return err
		case u.HasQuery():
			return fault.Invalid(`a "?" would cut the pattern short; write it as %%3F`)
		case pattern != nil:
			t.pattern, t.matchesFolders, u = u, strings.HasSuffix(u.Path(), "/"), start
		}
	}
	t.holder, t.folder = transfer.OnServer(h, u), transfer.OnServer(h, u.Join(""))
	if !transfer.Can[schemes.Remover](t.folder) {
		return fault.New(errors.ErrUnsupported, "%s URLs cannot be removed", u.Scheme())
	}
	t.wantsFolder = u.Path() == "" || strings.HasSuffix(u.Path(), "/")
	for _, name := range u.Segments() {
		t.name = cmp.Or(name, t.name)
	}
	return nil
}

func (t *target) parsePath(path string) error {
	if t.options.Selection.Glob {
		path = t.cutPattern(path)
	}
	// With a slash or "/." at its end, a symlink would stand for its target.
	dir, name := filepath.Split(path)
	for (name == "" || name == ".") && len(dir) > len(filepath.VolumeName(dir))+1 {
		dir, name = filepath.Split(dir[:len(dir)-1])
		t.wantsFolder = true
	}
	if slices.Contains([]string{"", ".", ".."}, name) {
		dir, name, t.wantsFolder = dir+name, "", true
	}
	dir, err := resolveDots(cmp.Or(dir, "."))
	if err != nil {
		return err
	}
	if t.name = name; name != "" {
		t.path = []string{name}
	}
	if t.holder, err = t.localFolder(dir); err == nil {
		t.folder, err = t.localFolder(filepath.Join(dir, name))
	}
	return err
}

// cutPattern sets the pattern, if path has one, and returns the folder at which it starts. Only
// what was typed is a pattern, though the current folder's own path may have brackets too.
func (t *target) cutPattern(path string) (start string) {
	volume := len(filepath.VolumeName(path))
	first := strings.IndexAny(path[volume:], "*?[{")
	if first < 0 {
		return path
	}
	start, _ = filepath.Split(path[:volume+first])
	root, _ := uri.Parse("file:///") // it is valid
	t.pattern = root.Join(strings.Split(filepath.ToSlash(path[len(start):]), "/")...)
	t.matchesFolders, t.wantsFolder = os.IsPathSeparator(path[len(path)-1]), true
	return start
}

// resolveDots returns the real path of a folder whose path has "..". After a symlink, cleaning the text would give another folder.
func resolveDots(dir string) (string, error) {
	if !slices.Contains(strings.Split(filepath.ToSlash(dir), "/"), "..") {
		return dir, nil
	}
	return filepath.EvalSymlinks(dir)
}

func (t *target) localFolder(dir string) (*transfer.Folder, error) {
	u, err := disk.URL(dir)
	if err != nil {
		return nil, err
	}
	return t.disk.Folder(t.handle.At(u), dir, u.Join("")), nil
}

var (
	errNeedsRecursion = fault.Mark(fault.Recurse, schemes.ErrIsDir)
	errIsSymlink      = fault.New(schemes.ErrNotDir, "it is a symlink, which is not followed; for the link itself, end the name with no slash")
	errIsBoth         = fault.Invalid("an object and a folder both have this name; add a slash for the folder, or leave out recursion for the object")
)

// find asks what the target is, and fails if it is nothing that the call may remove.
func (t *target) find() error {
	info, err := t.describeAsSpelled()
	switch {
	case err != nil:
		return err
	case !info.Mode.IsDir():
		t.file = &info
		return nil
	}
	takesFolders := t.options.Selection.Recursive
	if needsFolders := t.pattern == nil || t.matchesFolders; needsFolders && !takesFolders {
		return errNeedsRecursion
	}
	t.isRoot = t.isRoot || t.looksLikeRoot()
	return nil
}

// Describe says what an argument stands for, as a removal would take it. It follows no symlink there, as far as the
// server shows one. With recursion, it takes a key that is missing for a folder. A Size of -1 may mean that the server will not say.
func Describe(ctx context.Context, h remote.Handle, arg Argument) (schemes.Info, error) {
	h = h.Changed(func(o *options.Options) { o.Selection.Glob = false })
	t, err := (&remover{ctx: ctx, handle: h, options: h.Options}).parse(0, arg)
	if err != nil {
		return schemes.Info{}, err
	}
	return t.describeAsSpelled()
}

// describeAsSpelled is describe, but fails if a slash follows what is no folder.
func (t *target) describeAsSpelled() (schemes.Info, error) {
	info, err := t.describe()
	switch {
	case err != nil, info.Mode.IsDir(), !t.wantsFolder:
		return info, err
	case info.Mode&fs.ModeSymlink != 0:
		return info, errIsSymlink
	}
	return info, schemes.ErrNotDir
}

// describe says what has the target's name, and follows no symlink there.
func (t *target) describe() (schemes.Info, error) {
	switch {
	case t.folder.IsLocal():
		return t.describeLocal()
	case t.folder.IsStore():
		return t.describeKey()
	}
	return t.describeOnServer()
}

var aFolder = schemes.Info{Size: -1, Mode: fs.ModeDir}

func (t *target) describeLocal() (info schemes.Info, err error) {
	if info = aFolder; t.name != "" {
		info, err = t.holder.Stat(t.ctx, t.path)
	}
	if err == nil && info.Mode.IsDir() {
		t.realPath, err = t.resolve(nil)
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err // the failure has the path
	}
	return info, err
}

// describeKey tells an object from a folder. Whether a folder exists shows when it is listed.
func (t *target) describeKey() (schemes.Info, error) {
	if t.wantsFolder {
		return aFolder, nil
	}
	info, err := t.holder.Stat(t.ctx, nil)
	isDenied, isMissing := isRefusalToDescribe(err), errors.Is(err, fs.ErrNotExist)
	mayBeMarker, takesFolders := err == nil && info.Size == 0, t.options.Selection.Recursive
	switch {
	case isMissing && takesFolders:
		return aFolder, nil
	case err != nil && !isMissing && !isDenied:
		return info, err
	case err == nil && !mayBeMarker && !takesFolders:
		return info, nil
	}
	page, listErr := t.folder.Remote.List(t.ctx, t.folder.URL, false)
	if listErr == nil && len(page.Entries) == 0 { // a listing that was cut short before any key shows no folder
		listErr = page.Incomplete
	}
	switch {
	case listErr == nil && err == nil && info.Size > 0: // if the folder went, a second run would take the object
		return info, errIsBoth
	case listErr == nil:
		return aFolder, nil
	case !isGone(listErr) && (takesFolders || !errors.Is(listErr, fs.ErrPermission)):
		return info, listErr
	case isDenied:
		return t.undescribed(), nil
	}
	return info, err
}

// isRefusalToDescribe reports an error of a login that may yet be allowed to remove the file.
func isRefusalToDescribe(err error) bool {
	return errors.Is(err, fs.ErrPermission) && !errors.Is(err, schemes.ErrLogin)
}

// undescribed returns what is known of a name that the server says nothing about. The removal finds out the rest.
func (t *target) undescribed() schemes.Info {
	t.isUndescribed = true
	return schemes.Info{Size: -1}
}
