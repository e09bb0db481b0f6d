//go:build !unix

package inherit

import (
	"io/fs"
	"os"
)

func takeOwner(fs.FileInfo, *os.File) bool { return true }
