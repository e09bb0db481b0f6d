//go:build unix

package disk

import (
	"time"

	"golang.org/x/sys/unix"
)

// Changed returns when the file at path, or a link there, was last written, renamed or
// otherwise changed. Unlike its ModTime, no program can set that. It is zero if it is unknown.
func Changed(path string) time.Time {
	var entry, file unix.Stat_t
	if unix.Lstat(path, &entry) != nil {
		return time.Time{}
	}
	changed := entry.Ctim.Nano()
	if entry.Mode&unix.S_IFMT == unix.S_IFLNK && unix.Stat(path, &file) == nil {
		changed = max(changed, file.Ctim.Nano())
	}
	return time.Unix(0, changed)
}
