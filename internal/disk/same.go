package disk

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/fetch/fetch/uri"
)

// IsSameFile reports that u is a file URL for the very file at path.
func IsSameFile(u *uri.URL, path string) bool {
	source := statURL(u)
	return source != nil && isAt(source, path)
}

// IsWithin reports that u is a file URL for dir, or for a folder above it.
func IsWithin(dir string, u *uri.URL) bool {
	source := statURL(u)
	dir, err := filepath.Abs(dir)
	if source == nil || err != nil {
		return false
	}
	dir = resolveExisting(dir)
	for !isAt(source, dir) {
		above := filepath.Dir(dir)
		if above == dir {
			return false
		}
		dir = above
	}
	return true
}

// resolveExisting follows the symlinks in as much of an absolute path as exists.
func resolveExisting(path string) string {
	found, err := filepath.EvalSymlinks(path)
	if above := filepath.Dir(path); err != nil && above != path {
		return filepath.Join(resolveExisting(above), filepath.Base(path))
	}
	return cmp.Or(found, path)
}

// statURL returns nil unless u names a local file.
func statURL(u *uri.URL) fs.FileInfo {
	if u.Scheme() != "file" {
		return nil
	}
	path, _ := Path(u)
	info, _ := os.Stat(path)
	return info
}

func isAt(file fs.FileInfo, path string) bool {
	info, err := os.Stat(path)
	return err == nil && os.SameFile(file, info)
}
