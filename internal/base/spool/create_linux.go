package spool

import (
	"os"

	"golang.org/x/sys/unix"
)

// create makes a file that never has a name, on the file systems that can.
func create(dir string) (*os.File, error) {
	file, err := os.OpenFile(dir, os.O_RDWR|os.O_EXCL|unix.O_TMPFILE, 0o600)
	if err != nil {
		return createUnlinked(dir)
	}
	return file, nil
}
