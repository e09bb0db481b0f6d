//go:build !linux

package disk

import (
	"errors"
)

func renameNoReplace(fileSystem, string, string) error { return errors.ErrUnsupported }
