// Package inherit gives a new file the owner and mode of the one that it replaces.
//
// It may assume that the new file has no final name yet.
package inherit

import (
	"io/fs"
	"os"
)

const groupBits = 0o070

// Private is the mode of a file that must not be read before it has its own.
const Private = 0o600

// CreationMode returns the mode with which to create the successor of old, which
// is nil if there is no such file. A successor is private until it is complete.
func CreationMode(old fs.FileInfo) fs.FileMode {
	if old == nil {
		return 0o666
	}
	return Private
}

// From gives file the owner, group and permissions of old, as far as the user's
// rights and the file system allow.
func From(old fs.FileInfo, file *os.File) {
	mode := old.Mode().Perm()
	if !takeOwner(old, file) {
		// The rights of one group must not pass to another, which gets everyone's.
		mode = mode&^groupBits | mode<<3&groupBits
	}
	_ = file.Chmod(mode)
}
