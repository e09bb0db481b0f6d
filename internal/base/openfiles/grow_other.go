//go:build !linux

package openfiles

// ExpectMany does nothing: only on Linux is it slow to open more files than ever before.
func ExpectMany() {}
