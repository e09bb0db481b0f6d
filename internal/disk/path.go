package disk

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/localpath"
	"github.com/fetch/fetch/uri"
)

// Path returns the local path that a file URL names.
func Path(u *uri.URL) (string, error) { return toPath(u, runtime.GOOS == "windows") }

// URL returns the file URL of a local path.
func URL(path string) (*uri.URL, error) {
	absolute, err := localpath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", fs.ErrInvalid, err)
	}
	return fromPath(absolute, runtime.GOOS == "windows")
}

func toPath(u *uri.URL, windows bool) (string, error) {
	if u.Scheme() != "file" {
		return "", fault.Invalid("a %s URL names no local path", u.Scheme())
	}
	if u.HasQuery() {
		return "", fault.Invalid(`a file URL has no query; write a "?" in a name as %%3F`)
	}
	if isPlain := !windows && u.Host() == "" && !strings.Contains(u.Path(), "%"); isPlain {
		return u.Path(), nil
	}
	segments := u.Segments()
	for _, segment := range segments {
		hasSeparator := strings.ContainsAny(segment, "/\x00") || windows && strings.Contains(segment, `\`)
		if hasSeparator {
			return "", fault.Invalid("a file name cannot hold a separator or a NUL")
		}
	}
	switch host := u.Host(); {
	case !windows && host != "":
		return "", fault.Invalid("the URL names the host %q; for a local path write three slashes, as in file:///%s%s", host, host, u.Path())
	case !windows:
		return "/" + strings.Join(segments, "/"), nil
	case host != "":
		return localpath.OnServer(host, segments), nil
	case len(segments) > 0 && localpath.IsDrive(segments[0]):
		return localpath.OnDrive(segments[0], segments[1:]), nil
	}
	// The server may also follow four or five slashes, as in file:////server/share.
	if server := slices.IndexFunc(segments, func(segment string) bool { return segment != "" }); server > 0 {
		return localpath.OnServer(segments[server], segments[server+1:]), nil
	}
	return `\` + strings.Join(segments, `\`), nil
}

func fromPath(absolute string, windows bool) (*uri.URL, error) {
	root, err := uri.Parse("file:///")
	if err != nil {
		return nil, err
	}
	if windows {
		absolute = strings.ReplaceAll(absolute, `\`, "/")
	}
	names := strings.Split(strings.TrimPrefix(absolute, "/"), "/")
	if isUNC := windows && strings.HasPrefix(absolute, "//"); isUNC {
		// A URL would drop localhost, and refuse or respell some other hosts. Those stay in the path.
		if server, err := uri.Parse("file://" + names[1] + "/"); err == nil && strings.EqualFold(server.Host(), names[1]) {
			return server.Join(names[2:]...), nil
		}
	}
	return root.Join(names...), nil
}

// IsSameFile reports that u is a file URL for the very file at path.
func IsSameFile(u *uri.URL, path string) bool {
	source := statURL(u)
	return source != nil && isAt(source, path)
}

// IsWithin reports that u is a file URL for dir, or for a folder above it.
func IsWithin(dir string, u *uri.URL) bool {
	_, isWithin := PathBelow(dir, u)
	return isWithin
}

// PathBelow is [IsWithin], and also returns the names from u's folder down to dir, with symlinks resolved.
func PathBelow(dir string, u *uri.URL) (path []string, isWithin bool) {
	source := statURL(u)
	dir, err := localpath.Abs(dir)
	if source == nil || err != nil {
		return nil, false
	}
	dir = resolveExisting(dir)
	for !isAt(source, dir) {
		above := filepath.Dir(dir)
		if above == dir {
			return nil, false
		}
		dir, path = above, append([]string{filepath.Base(dir)}, path...)
	}
	return path, true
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
