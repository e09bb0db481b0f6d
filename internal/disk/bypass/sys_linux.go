package bypass

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Flag returns the flag that opens file for direct I/O, if its file system reports the alignment
// that this needs. Those on which it would be slower, such as one that compresses, report none.
func Flag(file *os.File) (flag int, ok bool) {
	var stated unix.Statx_t
	err := unix.Statx(int(file.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_DIOALIGN, &stated)
	alignment := max(stated.Dio_mem_align, stated.Dio_offset_align)
	return unix.O_DIRECT, err == nil && alignment > 0 && alignment <= blockSize
}

const hugePage = 2 << 20

// allocate returns memory that suits any disk. In huge pages, a block reaches it in one piece.
// It is outside Go's heap, which would grow by as much again, and keep it long after its use.
func allocate(size int) (memory []byte, free func()) {
	mapped, err := unix.Mmap(-1, 0, size+hugePage, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil { // a disk that refuses this is written through the cache
		return make([]byte, size), func() {}
	}
	start := int(-uintptr(unsafe.Pointer(&mapped[0])) % hugePage)
	memory = mapped[start : start+size]
	_ = unix.Madvise(memory, unix.MADV_HUGEPAGE)
	return memory, func() { _ = unix.Munmap(mapped) }
}
