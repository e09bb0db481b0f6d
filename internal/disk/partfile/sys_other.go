//go:build !linux

package partfile

import (
	"os"
	"time"
)

func preallocate(*os.File, int64) error { return nil }

func setModTime(root *os.Root, name string, _ *os.File, modTime time.Time) error {
	return root.Chtimes(name, time.Time{}, modTime)
}
