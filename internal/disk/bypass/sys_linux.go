package bypass

import (
	"os"

	"golang.org/x/sys/unix"
)

// Flag returns the flag that opens file for direct access, if its file system states
// what that needs. Those that would lose by it, as one that compresses does, state nothing.
func Flag(file *os.File) (flag int, ok bool) {
	var stated unix.Statx_t
	err := unix.Statx(int(file.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_DIOALIGN, &stated)
	alignment := max(stated.Dio_mem_align, stated.Dio_offset_align)
	return unix.O_DIRECT, err == nil && alignment > 0 && alignment <= blockSize
}

func preferHugePages(memory []byte) { _ = unix.Madvise(memory, unix.MADV_HUGEPAGE) }
