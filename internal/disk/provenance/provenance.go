// Package provenance notes on a saved file where it came from, in an extended
// attribute, so that a later run can distinguish its own files from the user's.
//
// It may not assume that a disk has attributes, or that a value is well formed.
package provenance

import (
	"io/fs"
	"os"
	"time"

	"github.com/pkg/xattr"

	"github.com/fetch/fetch/internal/base/version"
)

const attribute = "user.fetch.origin"

// Origin is what the attribute says.
type Origin struct {
	// Source is a hash of the URL, which may hold secrets: 16 bytes, in hex.
	Source string
	// Version is the source's. Once it is stored, its Tag is only a digest.
	Version version.Stamp
	// Size and ModTime are the file's own, as it was saved.
	Size    int64
	ModTime time.Time
}

// Write stores the origin on the file. It ignores errors, since many file systems have no attributes.
func Write(file *os.File, o Origin) {
	if value, err := encode(o); err == nil {
		_ = xattr.FSet(file, attribute, value)
	}
}

// Read returns the file's origin, if it has one.
func Read(file *os.File) (Origin, bool) {
	value, err := xattr.FGet(file, attribute)
	if err != nil {
		return Origin{}, false
	}
	return decode(value)
}

// Resembles reports that later looks like the version of an origin that was read.
func (o Origin) Resembles(later version.Stamp) bool {
	later.Tag = digest(later.Tag)
	return o.Version.Resembles(later)
}

// ProvesSame reports that later is the version of an origin that was read.
func (o Origin) ProvesSame(later version.Stamp) bool {
	later.Tag = digest(later.Tag)
	return o.Version.ProvesSame(later)
}

// Untouched reports that the file is as it was saved.
func (o Origin) Untouched(info fs.FileInfo) bool {
	return info.Size() == o.Size && SameTime(info.ModTime(), o.ModTime)
}

// IsTruncated reports that the file is shorter than it was saved, and has the same time. That happens when
// the power fails before a new file has reached the disk. Only its bytes can rule out an edit.
func (o Origin) IsTruncated(info fs.FileInfo) bool {
	return info.Size() < o.Size && SameTime(info.ModTime(), o.ModTime)
}

// SameTime reports whether stored is t, as finely as a file system kept it.
func SameTime(stored, t time.Time) bool {
	for _, resolution := range []time.Duration{1, 100, time.Microsecond, time.Second} {
		if stored.Equal(t.Truncate(resolution)) {
			return true
		}
	}
	return false
}
