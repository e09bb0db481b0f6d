package disk

import (
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Dir is a folder that is open to be listed. It describes its entries by its descriptor, so the kernel looks up no path.
type Dir struct {
	*os.File
	fd    int
	entry statInfo
}

// OpenDir opens the folder at path. If that is anything else, it fails with ENOTDIR.
func OpenDir(path string) (*Dir, error) {
	for {
		fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		switch err {
		case nil:
			return &Dir{File: os.NewFile(uintptr(fd), path), fd: fd}, nil
		case unix.EINTR:
		default:
			return nil, &fs.PathError{Op: "open", Path: path, Err: err}
		}
	}
}

// Lstat describes an entry, and returns its [Version]. The description is valid until the next call.
func (d *Dir) Lstat(name string) (info fs.FileInfo, version string, err error) {
	for {
		switch err := unix.Fstatat(d.fd, name, &d.entry.stat, unix.AT_SYMLINK_NOFOLLOW); err {
		case nil:
			d.entry.name = name
			return &d.entry, formatVersion(d.entry.stat.Ino, d.entry.stat.Ctim.Nano()), nil
		case unix.EINTR:
		default:
			return nil, "", &fs.PathError{Op: "lstat", Path: d.Name() + "/" + name, Err: err}
		}
	}
}

// statInfo is an [fs.FileInfo] without Sys.
type statInfo struct {
	name string
	stat unix.Stat_t
}

func (s *statInfo) Name() string       { return s.name }
func (s *statInfo) Size() int64        { return s.stat.Size }
func (s *statInfo) ModTime() time.Time { return time.Unix(s.stat.Mtim.Unix()) }
func (s *statInfo) IsDir() bool        { return s.Mode().IsDir() }
func (s *statInfo) Sys() any           { return nil }

func (s *statInfo) Mode() fs.FileMode {
	mode := fs.FileMode(s.stat.Mode).Perm()
	switch s.stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		mode |= fs.ModeDir
	case unix.S_IFLNK:
		mode |= fs.ModeSymlink
	case unix.S_IFIFO:
		mode |= fs.ModeNamedPipe
	case unix.S_IFSOCK:
		mode |= fs.ModeSocket
	case unix.S_IFBLK:
		mode |= fs.ModeDevice
	case unix.S_IFCHR:
		mode |= fs.ModeDevice | fs.ModeCharDevice
	}
	if s.stat.Mode&unix.S_ISUID != 0 {
		mode |= fs.ModeSetuid
	}
	if s.stat.Mode&unix.S_ISGID != 0 {
		mode |= fs.ModeSetgid
	}
	if s.stat.Mode&unix.S_ISVTX != 0 {
		mode |= fs.ModeSticky
	}
	return mode
}
