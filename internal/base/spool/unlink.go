//go:build !windows

package spool

import "os"

const folderVariable = "TMPDIR"

// createUnlinked removes the file's name before it has any content.
func createUnlinked(dir string) (*os.File, error) {
	file, err := createNamed(dir, 0)
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}
