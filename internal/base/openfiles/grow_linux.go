package openfiles

import (
	"sync"

	"golang.org/x/sys/unix"
)

// tableSize has room for the descriptors of a run at its widest.
const tableSize = 1024

var growing sync.Once

// ExpectMany enlarges the process's table of descriptors in the background, once. Otherwise Linux doubles it
// on demand, from 64 on, and each time makes every thread that opens a file or a socket wait for 10 ms or more.
func ExpectMany() { growing.Do(func() { go growTable() }) }

func growTable() {
	// A failure leaves the table to grow on demand.
	root, err := unix.Open("/", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(root)
	if last, err := unix.FcntlInt(uintptr(root), unix.F_DUPFD_CLOEXEC, int(min(limit(), tableSize))-1); err == nil {
		unix.Close(last)
	}
}
