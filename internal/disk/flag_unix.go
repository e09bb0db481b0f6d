//go:build unix

package disk

import "syscall"

// RegularFileFlag is an open flag that has no effect on a regular file. Without it, package os
// spends four system calls to set and clear it, and the open would block if the path were a pipe.
const RegularFileFlag = syscall.O_NONBLOCK
