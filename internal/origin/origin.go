// Package origin notes on a saved file where it came from, in an extended
// attribute, so that a later run can tell its own work from the user's.
package origin

import (
	"encoding/json"
	"io/fs"
	"os"
	"time"

	"github.com/pkg/xattr"

	"github.com/fetch/fetch/internal/version"
)

const (
	attribute = "user.fetch.origin"
	format    = 1
)

// Origin is the attribute's value, as JSON.
type Origin struct {
	Format int `json:"format"`
	// Source is a hash of the URL, which may hold secrets.
	Source  string        `json:"source"`
	Version version.Stamp `json:"version"`
	// Size and ModTime are the file's own, as it was saved.
	Size    int64     `json:"size"`
	ModTime time.Time `json:"modified"`
}

// Write is best effort: many file systems have no attributes.
func Write(file *os.File, o Origin) {
	o.Format = format
	if value, err := json.Marshal(o); err == nil {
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

func decode(value []byte) (o Origin, ok bool) {
	ok = json.Unmarshal(value, &o) == nil && o.Format == format
	return o, ok
}

// Untouched reports that the file is as it was saved.
func (o Origin) Untouched(info fs.FileInfo) bool {
	return info.Size() == o.Size && SameTime(info.ModTime(), o.ModTime)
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
