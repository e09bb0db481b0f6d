// Package naming chooses where each URL of a batch is saved, and keeps two
// from choosing one place.
//
// It assumes nothing of a remote name, and touches no file.
package naming

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/fetch/fetch/internal/base/filename"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Rules turn remote names into local, relative paths.
type Rules struct {
	// Charset reads names that are not UTF-8.
	Charset uri.Charset
	// KeepPath keeps a URL's folders.
	KeepPath bool
}

// File returns the path for a URL's file.
func (r Rules) File(u *uri.URL) string {
	segments := filename.Segments(u)
	last := len(segments) - 1
	segments[last] = cmp.Or(segments[last], "index.html")
	if !r.KeepPath {
		segments = segments[last:]
	}
	return r.Path(segments)
}

// Folder returns the path for a URL's folder. That of a server's root is ".".
func (r Rules) Folder(u *uri.URL) string {
	path := r.Path(filename.Segments(u))
	if r.KeepPath {
		return path
	}
	return filepath.Base(path)
}

// Renamed returns path with the base name that a server suggests, unless that
// would be hidden.
func (r Rules) Renamed(path string, info schemes.Info) string {
	if info.Name == "" || info.Name[0] == '.' || strings.HasSuffix(info.URL.Path(), "/") && info.Header.Get("Content-Disposition") == "" {
		return path
	}
	return filepath.Join(filepath.Dir(path), r.Path([]string{info.Name}))
}

// Path joins remote names, making each safe and leaving out empty ones.
func (r Rules) Path(names []string) string {
	local := make([]string, 0, len(names))
	for _, name := range names {
		if !utf8.ValidString(name) {
			name = r.Charset.Decode(name)
		}
		if name != "" {
			local = append(local, filename.Safe(name))
		}
	}
	return cmp.Or(strings.Join(local, string(filepath.Separator)), ".")
}

// Shard returns which of n shards a path belongs to, the same on every system.
func Shard(path string, n int) int {
	hash := sha256.Sum256([]byte(filepath.ToSlash(filepath.Clean(path))))
	return int(binary.BigEndian.Uint64(hash[:]) % uint64(n))
}
