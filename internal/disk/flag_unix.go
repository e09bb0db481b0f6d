//go:build unix

package disk

import "syscall"

// A regular file ignores this flag. Without it, package os spends four system
// calls to set and clear it, and a pipe in a file's place would block the open.
const regularFileFlag = syscall.O_NONBLOCK
