//go:build !unix

package disk

import "time"

// Changed is zero, since the system tells only a file's ModTime.
func Changed(string) time.Time { return time.Time{} }
