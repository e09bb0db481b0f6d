//go:build !windows

package disk

import (
	"io/fs"
	"os"
)

func versionOf(_ *os.File, info fs.FileInfo) string { return versionAt("", info) }

func versionAt(_ string, info fs.FileInfo) string {
	inode, changed, ok := inodeOf(info)
	if !ok {
		return ""
	}
	return formatVersion(inode, changed)
}

// hasVersion reports whether [Version] would return version, and allocates nothing.
func hasVersion(_ *os.File, info fs.FileInfo, version string) bool {
	inode, changed, ok := inodeOf(info)
	if !ok {
		return version == ""
	}
	return string(appendVersion(make([]byte, 0, maxVersion), inode, changed)) == version
}
