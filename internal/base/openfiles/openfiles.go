// Package openfiles divides the process's limit on open files.
//
// It assumes that the rest of the program needs few of them.
package openfiles

const (
	// reserved is for the standard streams, the runtime, lists and name lookups.
	reserved = 32
	// A transfer holds a socket or two, a part, its record, its folder and a pipe
	// for the kernel's copy. Its share also covers an idle connection and a kept folder.
	perTransfer = 8
	// maxTransfers is more than anything here asks for.
	maxTransfers = 1 << 16
)

// Room returns how many transfers may run at once.
func Room() int { return roomWithin(limit()) }

func roomWithin(limit uint64) int {
	return max(1, (int(min(limit, maxTransfers*perTransfer))-reserved)/perTransfer)
}
