//go:build unix

package inherit

import (
	"io/fs"
	"os"
	"syscall"
)

// takeOwner reports whether file has old's group afterwards.
func takeOwner(old fs.FileInfo, file *os.File) bool {
	owner, ok := old.Sys().(*syscall.Stat_t)
	if !ok {
		return true
	}
	if file.Chown(int(owner.Uid), int(owner.Gid)) == nil || file.Chown(-1, int(owner.Gid)) == nil {
		return true
	}
	// Some file systems refuse even a change that would change nothing.
	info, err := file.Stat()
	if err != nil {
		return false
	}
	now, ok := info.Sys().(*syscall.Stat_t)
	return ok && now.Gid == owner.Gid
}
