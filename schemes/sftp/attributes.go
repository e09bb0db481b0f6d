package sftp

import (
	"io/fs"
	"mime"
	"path"
	"time"

	"github.com/pkg/sftp"

	"github.com/fetch/fetch/schemes"
)

// typeBits are the part of a mode that tells a file from a folder.
const typeBits = 0o170000

// attributes returns what the server sent. Whatever it left out is zero.
func attributes(stat fs.FileInfo) *sftp.FileStat { return stat.Sys().(*sftp.FileStat) }

func hasType(stat fs.FileInfo) bool { return attributes(stat).Mode&typeBits != 0 }

// hasMode reports whether there is a file, and the server showed its mode.
func hasMode(stat fs.FileInfo) bool { return stat != nil && attributes(stat).Mode != 0 }

func hasTime(stat fs.FileInfo) bool { return attributes(stat).Mtime != 0 }

// hasZeroSize reports a file whose size is given as 0, which may be wrong. An absent size reads as 0, and
// gateways and /proc give 0 for files that have content.
func hasZeroSize(stat fs.FileInfo) bool { return stat.Mode().IsRegular() && stat.Size() <= 0 }

// differs reports evidence that a file has changed between two stats.
func differs(before, now fs.FileInfo) bool {
	if !before.Mode().IsRegular() {
		return false
	}
	hasSizes, hasTimes := before.Size() > 0 && now.Size() > 0, hasTime(before) && hasTime(now)
	resized := hasSizes && before.Size() != now.Size()
	modified := hasTimes && !before.ModTime().Equal(now.ModTime())
	return resized || modified
}

func describe(stat fs.FileInfo) schemes.Info {
	info := schemes.Info{Name: stat.Name(), Size: -1, Mode: stat.Mode()}
	if hasTime(stat) {
		info.ModTime = stat.ModTime().UTC()
	}
	if stat.Mode().IsRegular() {
		info.Size, info.Ranges = max(stat.Size(), 0), true
		info.MediaType = mime.TypeByExtension(path.Ext(info.Name))
	}
	return info
}

// withUnknownSize returns info without its size, for one that cannot be trusted. The time goes with it, since
// a time alone would let a stale or empty copy pass for this file.
func withUnknownSize(info schemes.Info) schemes.Info {
	info.Size, info.Ranges, info.ModTime = -1, false, time.Time{}
	return info
}

// statOpenFile describes an open file, by its name if the server has no FSTAT.
func (s *session) statOpenFile(file *sftp.File) (fs.FileInfo, error) {
	stat, err := file.Stat()
	if isRefusal(err) {
		return s.client.Stat(file.Name())
	}
	return stat, err
}

// servesDisk reports a server with a file system behind it, where opening a
// file is harmless. A gateway may hand a file out only once.
func (s *session) servesDisk() bool {
	_, ok := s.client.HasExtension("statvfs@openssh.com")
	return ok
}
