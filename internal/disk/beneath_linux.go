package disk

import (
	"io/fs"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// listableRoot is an [os.Root] that reaches a name in a subfolder with one call of openat2, where
// that opens and closes each folder on the way. It leaves to [os.Root] any name with a
// symlink on its way, and any refusal, such as that of a kernel before 5.6.
type listableRoot struct {
	*os.Root
	// opening guards the rest, which are nil unless openat2 has been tried.
	opening sync.Once
	dir     *os.File
	raw     syscall.RawConn
}

// folderFlag is an open flag that admits only a folder, so that the open cannot block on a pipe.
const folderFlag = unix.O_DIRECTORY

// openBeneath opens name. If isFinal is false, it has done nothing, and [os.Root] is to be asked.
func (r *listableRoot) openBeneath(name string, flag int, mode fs.FileMode) (file *os.File, isFinal bool, err error) {
	// Android ends a process that makes the call.
	if !strings.Contains(name, "/") || mode != mode.Perm() || runtime.GOOS == "android" {
		return nil, false, nil
	}
	if r.opening.Do(r.openDir); r.raw == nil {
		return nil, false, nil
	}
	how := unix.OpenHow{Flags: uint64(flag | unix.O_CLOEXEC | unix.O_LARGEFILE), Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS}
	switch { // unlike openat, it refuses what has no effect
	case flag&unix.O_PATH != 0:
		how.Flags &^= unix.O_NONBLOCK | unix.O_LARGEFILE
	case flag&unix.O_CREAT != 0:
		how.Mode = uint64(mode)
	}
	var fd int
	if r.raw.Control(func(dir uintptr) { fd, err = unix.Openat2(int(dir), name, &how) }) != nil {
		return nil, false, nil
	}
	switch err {
	case nil:
		return os.NewFile(uintptr(fd), r.Name()+"/"+name), true, nil
	case unix.ENOENT, unix.EEXIST:
		return nil, true, &fs.PathError{Op: "openat", Path: name, Err: err}
	}
	return nil, false, nil
}

func (r *listableRoot) openDir() {
	if dir, err := r.Root.OpenFile(".", unix.O_PATH|RegularFileFlag, 0); err == nil {
		r.dir = dir
		r.raw, _ = dir.SyscallConn() // which fails only for a nil file
	}
}

func (r *listableRoot) OpenFile(name string, flag int, mode fs.FileMode) (*os.File, error) {
	if file, isFinal, err := r.openBeneath(name, flag, mode); isFinal {
		return file, err
	}
	return r.Root.OpenFile(name, flag, mode)
}

func (r *listableRoot) Lstat(name string) (fs.FileInfo, error) {
	file, isFinal, err := r.openBeneath(name, unix.O_PATH|unix.O_NOFOLLOW, 0)
	switch {
	case !isFinal:
		return r.Root.Lstat(name)
	case err != nil:
		return nil, err
	}
	defer file.Close()
	return file.Stat()
}

func (r *listableRoot) Close() error {
	if r.opening.Do(func() {}); r.dir != nil {
		r.dir.Close()
	}
	return r.Root.Close()
}
