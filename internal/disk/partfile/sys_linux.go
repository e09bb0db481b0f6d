package partfile

import (
	"errors"
	"io"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

func preallocate(file *os.File, size int64) error {
	err := unix.Fallocate(int(file.Fd()), 0, 0, size)
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) || errors.Is(err, unix.EFBIG) {
		return err
	}
	return nil // many file systems cannot, and writing works all the same
}

// isBarredByLock reports that our lock keeps this second descriptor of the file
// from writing, as on SMB. There the client's cache may hide that until too late.
func isBarredByLock(file *os.File) bool {
	var mount unix.Statfs_t
	err := unix.Fstatfs(int(file.Fd()), &mount)
	if kind := uint32(mount.Type); err == nil && (kind == unix.CIFS_SUPER_MAGIC || kind == unix.SMB2_SUPER_MAGIC) {
		return true
	}
	_, err = file.ReadAt(make([]byte, 1), 0)
	return err != nil && !errors.Is(err, io.EOF)
}

// setModTime is futimens, which package unix lacks. It looks up no path.
func setModTime(_ *os.Root, _ string, file *os.File, modTime time.Time) error {
	modified, err := unix.TimeToTimespec(modTime)
	if err != nil {
		return err
	}
	times := [2]unix.Timespec{{Nsec: unix.UTIME_OMIT}, modified}
	if _, _, errno := unix.Syscall6(unix.SYS_UTIMENSAT, file.Fd(), 0, uintptr(unsafe.Pointer(&times)), 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
