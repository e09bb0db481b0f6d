//go:build !windows

package filekind

import "io/fs"

func hasFolderAttribute(fs.FileInfo) bool { return false }
