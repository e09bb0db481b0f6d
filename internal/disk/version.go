package disk

import (
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/fetch/fetch/internal/base/filekind"
)

// Version returns the inode number and change time of an open file that info describes, or "" if the system reports neither.
// Programs do not set these, so they show a write that keeps the size and the modification time.
func Version(file *os.File, info fs.FileInfo) string { return versionOf(file, info) }

// VersionAt is [Version] for the file at path.
func VersionAt(path string, info fs.FileInfo) string { return versionAt(path, info) }

// Lstat is [os.Lstat], and also returns the [Version] of an ordinary file.
func Lstat(path string) (info fs.FileInfo, version string, err error) {
	if info, err = os.Lstat(path); err == nil && filekind.IsFile(info) {
		version = VersionAt(path, info)
	}
	return info, version, err
}

func formatVersion(inode uint64, changed int64) string {
	text := strconv.AppendUint(make([]byte, 0, 40), inode, 16)
	return string(strconv.AppendInt(append(text, '-'), changed, 16))
}

// ChangeTime returns the change time in a [Version], or the zero time.
func ChangeTime(version string) time.Time {
	_, text, _ := strings.Cut(version, "-")
	changed, err := strconv.ParseInt(text, 16, 64)
	if err != nil {
		return time.Time{}
	}
	return time.Unix(0, changed)
}

// maxSaveTime is how long an editor may take from its last write to giving the file its name.
const maxSaveTime = 10 * time.Second

// IsDatedByWrite reports that a file's time seems to be that of its last write, and not one that a program has set.
func IsDatedByWrite(path string, info fs.FileInfo) bool {
	modified, changed := info.ModTime(), ChangeTime(VersionAt(path, info))
	hasFraction := modified.Nanosecond() != 0
	if changed.IsZero() {
		return hasFraction
	}
	return changed.Sub(modified).Abs() < maxSaveTime && (hasFraction || changed.Nanosecond() == 0)
}
