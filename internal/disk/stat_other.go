//go:build !unix

package disk

import (
	"io/fs"
	"os"
)

func isUntouched(*os.File, fs.FileInfo) bool { return false }
