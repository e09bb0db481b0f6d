package spool

import (
	"os"

	"golang.org/x/sys/windows"
)

const folderVariable = "TMP"

// create makes a file that Windows deletes with its last handle, however the process ends.
func create(dir string) (*os.File, error) {
	return createNamed(dir, windows.O_FILE_FLAG_DELETE_ON_CLOSE)
}
