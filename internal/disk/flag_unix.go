//go:build unix

package disk

import "syscall"

// RegularFileFlag is one that a regular file ignores. Without it, package os spends four system
// calls to set and clear it, and a pipe in a file's place would block the open.
const RegularFileFlag = syscall.O_NONBLOCK
