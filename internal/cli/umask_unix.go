//go:build unix

package cli

import (
	"io/fs"
	"syscall"
)

// umask can be read only by setting it, so it is for the time before any file is made.
func umask() fs.FileMode {
	mask := syscall.Umask(0o077)
	syscall.Umask(mask)
	return fs.FileMode(mask)
}
