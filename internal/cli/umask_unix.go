//go:build unix

package cli

import (
	"io/fs"
	"syscall"
)

// umask returns the process's umask. Reading it means setting it for a moment, so call it before any file is made.
func umask() fs.FileMode {
	mask := syscall.Umask(0o077)
	syscall.Umask(mask)
	return fs.FileMode(mask)
}
