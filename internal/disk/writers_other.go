//go:build !linux

package disk

// HasWriter is false, since the system does not report who has a file open.
func HasWriter(string) bool { return false }
