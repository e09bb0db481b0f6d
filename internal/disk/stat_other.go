//go:build !unix

package disk

import (
	"io/fs"
	"os"
)

func showsWriteNow(file *os.File, before fs.FileInfo) (bool, error) {
	return showsWriteByStat(file, before)
}
