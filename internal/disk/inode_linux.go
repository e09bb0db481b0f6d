package disk

import (
	"io/fs"
	"syscall"
)

func inodeOf(info fs.FileInfo) (number uint64, changed int64, ok bool) {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return 0, 0, false
	}
	return stat.Ino, stat.Ctim.Nano(), true
}
