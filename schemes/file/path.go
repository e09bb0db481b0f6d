package file

import (
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/uri"
)

// Path returns the local path that a file URL names, by RFC 8089. The URL is
// decoded exactly once. A host other than localhost is a UNC server on
// Windows, and an error elsewhere.
func Path(u *uri.URL) (string, error) { return disk.Path(u) }

// URL returns the file URL of a local path, which may be relative. Every
// character is taken literally, "#", "?" and "%" included.
func URL(path string) (*uri.URL, error) { return disk.URL(path) }
