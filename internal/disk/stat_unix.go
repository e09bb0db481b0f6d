//go:build unix

package disk

import (
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// showsWriteNow is showsWriteByStat without its allocation.
func showsWriteNow(file *os.File, before fs.FileInfo) (bool, error) {
	var now unix.Stat_t
	var statErr error
	raw, err := file.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { statErr = unix.Fstat(int(fd), &now) })
	}
	if err != nil || statErr != nil {
		return showsWriteByStat(file, before) // which retries an interrupted call, and words the error
	}
	return now.Size != before.Size() || !time.Unix(now.Mtim.Unix()).Equal(before.ModTime()), nil
}
