//go:build !linux && !windows

package spool

import "os"

func create(dir string) (*os.File, error) { return createUnlinked(dir) }
