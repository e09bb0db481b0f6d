//go:build unix

package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/fetch/fetch/internal/testkit/testfile"
)

// makeKinds returns a folder whose subfolder "sub" has an entry of each kind.
func makeKinds(t *testing.T) string {
	dir := testfile.Tree{"sub/file": "123", "sub/folder/f": "4"}.Write(t, t.TempDir())
	in := func(name string) string { return filepath.Join(dir, "sub", name) }
	err := errors.Join(
		os.Symlink("folder", in("inside")), os.Symlink("../..", in("outside")), os.Symlink(dir, in("absolute")), os.Symlink("none", in("dangling")),
		syscall.Mkfifo(in("pipe"), 0o640), os.Chmod(in("file"), 0o751|fs.ModeSetuid), os.Chmod(in("folder"), 0o755|fs.ModeSticky),
	)
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestADirDescribesItsEntriesAsLstatDoes(t *testing.T) {
	path := filepath.Join(makeKinds(t), "sub")
	dir, err := OpenDir(path)
	if err != nil {
		t.Fatal(err)
	}
	defer dir.Close()
	for _, name := range []string{"file", "folder", "inside", "dangling", "pipe"} {
		got, version, err := dir.Lstat(name)
		want, wantVersion, wantErr := Lstat(filepath.Join(path, name))
		if err != nil || wantErr != nil {
			t.Fatal(err, wantErr)
		}
		if fs.FormatFileInfo(got) != fs.FormatFileInfo(want) || !got.ModTime().Equal(want.ModTime()) || want.Mode().IsRegular() && version != wantVersion {
			t.Errorf("got %s of version %s, want %s of version %s", fs.FormatFileInfo(got), version, fs.FormatFileInfo(want), wantVersion)
		}
	}
	if _, _, err := dir.Lstat("none"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing name: got %v", err)
	}
	if _, err := OpenDir(filepath.Join(path, "pipe")); !errors.Is(err, syscall.ENOTDIR) {
		t.Errorf("opening a pipe: got %v", err)
	}
}

func TestARootAnswersAsThatOfPackageOS(t *testing.T) {
	dir := makeKinds(t)
	ours, err := OpenRoot(dir)
	theirs, theirErr := os.OpenRoot(dir)
	if err != nil || theirErr != nil {
		t.Fatal(err, theirErr)
	}
	defer ours.Close()
	defer theirs.Close()
	opened := func(file *os.File, err error) (fs.FileInfo, error) {
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return file.Stat()
	}
	for _, name := range []string{
		"sub/file", "sub/folder", "sub/folder/", "sub/folder/../file", "sub/none", "sub/none/f", "sub/file/f", "sub/pipe", "sub/dangling",
		"sub/inside", "sub/inside/", "sub/inside/f", "sub/inside/none", "sub/outside", "sub/outside/none", "sub/absolute/sub/file", "sub/../../none", dir + "/sub",
	} {
		check := func(call string, got fs.FileInfo, err error, want fs.FileInfo, wantErr error) {
			isSameFile := err == nil && wantErr == nil && os.SameFile(got, want)
			isSameError := err != nil && wantErr != nil && errors.Unwrap(err).Error() == errors.Unwrap(wantErr).Error()
			if !isSameFile && !isSameError {
				t.Errorf("%s of %s: got %v, want %v", call, name, err, wantErr)
			}
		}
		got, err := ours.Lstat(name)
		want, wantErr := theirs.Lstat(name)
		check("Lstat", got, err, want, wantErr)
		for _, flag := range []int{os.O_RDONLY, os.O_RDONLY | os.O_CREATE} {
			got, err = opened(ours.OpenFile(name, flag|RegularFileFlag, 0o600))
			want, wantErr = opened(theirs.OpenFile(name, flag|RegularFileFlag, 0o600))
			check("OpenFile", got, err, want, wantErr)
		}
	}
}
