//go:build unix

package disk

import (
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// isUntouched reports that the file has the size and the times that before gives. Unlike [os.File.Stat], it allocates nothing.
func isUntouched(file *os.File, before fs.FileInfo) bool {
	var now unix.Stat_t
	var statErr error
	raw, err := file.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { statErr = unix.Fstat(int(fd), &now) })
	}
	if err != nil || statErr != nil {
		return false
	}
	_, changed, ok := inodeOf(before)
	return ok && changed == now.Ctim.Nano() && now.Size == before.Size() && time.Unix(now.Mtim.Unix()).Equal(before.ModTime())
}
