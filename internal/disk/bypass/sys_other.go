//go:build !linux

package bypass

import "os"

// Flag reports that this system has no direct access.
func Flag(*os.File) (flag int, ok bool) { return 0, false }

func allocate(size int) (memory []byte, free func()) { return make([]byte, size), func() {} }
