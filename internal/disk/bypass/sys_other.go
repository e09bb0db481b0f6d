//go:build !linux

package bypass

import "os"

// Flag reports that this system has no direct access.
func Flag(*os.File) (flag int, ok bool) { return 0, false }

func preferHugePages([]byte) {}
