// Package inherit gives a new file the owner, ACL and mode of the one that it
// replaces, or else the mode of its source.
//
// It may assume that the new file has no final name yet.
package inherit

import (
	"encoding/binary"
	"io/fs"
	"os"
	"runtime"
	"slices"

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

// acl is a POSIX access control list as Linux stores it: a version, and then entries
// of a tag, permissions and an id. It is nil for a file that has only its mode.
type acl []byte

const aclHeaderSize, aclEntrySize = 4, 8

// The tags of the entries.
const (
	tagGroup      = 0x04
	tagNamedGroup = 0x08
	tagMask       = 0x10
	tagOthers     = 0x20
)

const allRights fs.FileMode = 0o7

// rights returns the permissions that all entries with that tag give.
func (a acl) rights(tag uint16) fs.FileMode {
	rights := allRights
	for _, field := range a.fields(tag) {
		rights &= fs.FileMode(binary.LittleEndian.Uint16(field))
	}
	return rights
}

// withoutMask returns the mode of the list's file with the group's own rights in place of the mask.
func (a acl) withoutMask(mode fs.FileMode) fs.FileMode {
	return mode &^ ((allRights &^ a.rights(tagGroup)) << 3)
}

// limited returns a copy in which the entries with that tag give no more than allowed.
func (a acl) limited(tag uint16, allowed fs.FileMode) acl {
	a = slices.Clone(a)
	for _, field := range a.fields(tag) {
		binary.LittleEndian.PutUint16(field, binary.LittleEndian.Uint16(field)&uint16(allowed))
	}
	return a
}

// fields returns the bytes that hold the permissions of each entry with that tag.
func (a acl) fields(tag uint16) (fields [][]byte) {
	for at := aclHeaderSize; at+aclEntrySize <= len(a); at += aclEntrySize {
		if binary.LittleEndian.Uint16(a[at:]) == tag {
			fields = append(fields, a[at+2:at+4])
		}
	}
	return fields
}

// ownerOnly returns a copy that gives access only to the owner. A later chmod sets exactly the entries that this clears.
func (a acl) ownerOnly() acl {
	if len(a.fields(tagMask)) == 0 {
		a = a.limited(tagGroup, 0)
	}
	return a.limited(tagMask, 0).limited(tagOthers, 0)
}

// forOtherGroup returns the list for a file that gets another group. The members of the new
// group may have had any other entry's rights, and those of the old one now count as others.
func (a acl) forOtherGroup() acl {
	common := a.rights(tagGroup) & a.rights(tagMask) & a.rights(tagOthers)
	return a.limited(tagGroup, common&a.rights(tagNamedGroup)).limited(tagOthers, common)
}
