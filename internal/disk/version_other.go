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
