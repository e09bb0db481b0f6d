package fetch

import (
	"io/fs"
	"path/filepath"
)

// Saving is what a call's options say about writing files. It lets code that
// saves what it opens, as package archive does, obey them.
type Saving struct {
	Dir          string
	IfExists     IfExists
	Sync, DryRun bool
	// Mode is 0 unless [WithMode] gave one.
	Mode fs.FileMode
	// Filtered says that [WithInclude] or [WithExclude] gave a pattern.
	Filtered bool
}

// SavingOf returns what the options say, or the error of an invalid one.
func SavingOf(options ...Option) (Saving, error) {
	s, err := newSettings(options)
	return s.saving, err
}

// Path returns path below Dir, unless it is absolute or is there already. It
// keeps a trailing separator.
func (s Saving) Path(path string) string {
	if s.Dir == "" || filepath.IsAbs(path) {
		return path
	}
	within, err := filepath.Rel(s.Dir, path)
	if err == nil && filepath.IsLocal(within) {
		return path
	}
	return filepath.Clean(s.Dir) + string(filepath.Separator) + path
}
