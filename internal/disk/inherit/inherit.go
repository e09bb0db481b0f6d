// Package inherit gives a new file the owner, ACL and mode of the one that it
// replaces, or else the mode of its source.
//
// It may assume that the new file has no final name yet.
package inherit

import (
	"io/fs"
	"os"
	"runtime"

	"github.com/fetch/fetch/internal/base/filemode"
)

// CreationMode returns the mode with which to create a file that is to replace old or, if
// that is nil, to have mode. A replacement is private until it is complete.
func CreationMode(old fs.FileInfo, mode fs.FileMode) fs.FileMode {
	if old != nil {
		return filemode.Private
	}
	return mode | filemode.Private
}

// Restrict removes the write permission from a complete new file, if only [CreationMode] gave it that.
func Restrict(file *os.File, mode fs.FileMode) {
	// Windows would refuse to replace a read-only file in a later run.
	if mode&0o200 == 0 && runtime.GOOS != "windows" {
		Narrow(file, mode)
	}
}

// Narrow takes away the permissions that are not allowed. It adds none, so the umask still holds.
func Narrow(file *os.File, allowed fs.FileMode) {
	if info, err := file.Stat(); err == nil && info.Mode().Perm()&^allowed != 0 {
		_ = file.Chmod(info.Mode().Perm() & allowed) // some file systems have no modes
	}
}

// From gives file the owner, group and ACL of old, which is at path, as far as the user's rights
// and the file system allow. It leaves file private, and returns the mode that then lets
// nobody read it who could not read old.
func From(old fs.FileInfo, path string, file *os.File) fs.FileMode {
	Narrow(file, filemode.Private)
	keepsGroup := takeOwner(old, file)
	list, err := readACL(path)
	mode := old.Mode().Perm()
	switch {
	case list != nil && !keepsGroup:
		list = list.forOtherGroup()
		mode = mode&^filemode.Others | list.rights(tagOthers)
	case err != nil, !keepsGroup: // in an unknown ACL, the group may have less than the mode shows
		mode = filemode.ForOtherGroup(mode)
	}
	if writeACL(file, list.ownerOnly()) != nil {
		return mode & filemode.Owner
	}
	return mode
}

// SourceMode returns the mode of an open file as a copy without its ACL may have it.
// With an ACL, the group's bits are only the limit for all entries.
func SourceMode(file *os.File, info fs.FileInfo) fs.FileMode {
	mode := info.Mode()
	if mode.Perm() == 0 {
		return mode | 0o400 // no permissions at all would pass for unknown ones
	}
	if onlyGroupReads := mode&0o044 == 0o040; !onlyGroupReads {
		return mode
	}
	list, _ := readOpenACL(file)
	return list.withoutMask(mode)
}

// FolderMode is [SourceMode] for the folder at path, which has that mode.
func FolderMode(path string, mode fs.FileMode) fs.FileMode {
	if groupHasMore := mode>>3&^mode&filemode.Others != 0; !groupHasMore {
		return mode
	}
	list, _ := readACL(path + string(os.PathSeparator)) // the trailing separator makes it follow a symlink
	return list.withoutMask(mode)
}
