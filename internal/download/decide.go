package download

import (
	"io/fs"

	"github.com/fetch/fetch/internal/base/fault"
)

// This file decides what becomes of an existing file. It does no I/O.

// IfExists says what to do about an existing target. The values are the public ones.
type IfExists int

// The choices.
const (
	Update IfExists = iota
	Skip
	Overwrite
	Rename
	Fail
)

// action is what a download does next.
type action int

const (
	// refuse comes with the reason, as an error.
	refuse action = iota
	fetch
	// skip leaves a file by choice, and keep because it is up to date.
	skip
	keep
	// compare means that the content must decide.
	compare
	// lookAgain means that a file has just taken a name that was free.
	lookAgain
)

// obstacle is what the name alone shows of an existing file.
type obstacle struct {
	path string
	mode fs.FileMode
	// isSource says that it is the very file to be read, and otherSpelling that
	// it has the name only in another case.
	isSource, otherSpelling bool
	throughLink             bool
}

func decideByName(choice IfExists, o obstacle) (action, error) {
	because := func(kind error, why string) (action, error) { return refuse, fault.New(kind, "%s %s", o.path, why) }
	switch {
	case choice == Rename:
		return lookAgain, nil
	case o.isSource:
		return because(fault.Mark(fault.OtherTarget, fault.ErrBlocked), "is the source itself")
	case o.otherSpelling:
		return because(fs.ErrExist, "exists in another letter case, and this disk takes the two names for one")
	case choice == Skip:
		return skip, nil
	case o.mode.IsDir():
		return because(fault.Mark(fault.OtherTarget, fs.ErrExist), "is a folder")
	case choice == Fail:
		return because(fault.Mark(fault.ChooseIfExists, fs.ErrExist), "exists")
	case o.throughLink && !o.mode.IsRegular():
		return because(fault.ErrBlocked, "is not a regular file")
	case choice == Overwrite:
		return fetch, nil
	}
	return compare, nil
}

// likeness is how an existing file compares with the source's present version.
type likeness int

const (
	different likeness = iota
	// doubtful means that they look alike, but only their bytes can tell.
	doubtful
	same
)

// permission is what speaks for and against replacing a file that differs.
type permission struct {
	// ours says that the file is an untouched download of the same source.
	ours bool
	// asked says that the caller named the file, gave a checksum for it, or is updating a mirror.
	asked bool
	// writtenSince says that it was written after the call began, so the caller
	// cannot have meant it.
	writtenSince bool
	// edited says that it was changed after fetch saved it, and newer that it is later than the source.
	edited, newer bool
}

func (p permission) granted() bool { return p.ours || p.asked && !p.writtenSince }

func decideByContent(path string, l likeness, p permission, dryRun bool) (action, error) {
	switch {
	case l == same:
		return keep, nil
	case p.granted(), l == doubtful && !dryRun:
		return fetch, nil
	case l == doubtful:
		return refuse, fault.Mark(fault.ChooseIfExists, fault.New(fs.ErrExist, "%s exists, and a dry run does not read the source to compare them", path))
	}
	return refuse, conflict(path, p)
}

// conflict is the error for a file that differs, and may not be replaced.
func conflict(path string, p permission) error {
	why := "exists and is not this URL's file"
	switch {
	case p.writtenSince:
		return fault.New(fs.ErrExist, "%s was written to during the download, so it is left as it is", path)
	case p.edited:
		why = "exists and was edited after it was saved"
	case p.newer:
		why = "exists and is newer than its source"
	}
	return fault.Mark(fault.ChooseIfExists, fault.New(fs.ErrExist, "%s %s", path, why))
}
