package replace

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"sync"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
)

// maxSymlinks is the longest chain of symlinks that Linux follows.
const maxSymlinks = 40

// ErrSymlinkLoop reports a chain of symlinks that is endless, or too long.
var ErrSymlinkLoop = fault.Invalid("the target leads through too many symbolic links")

// ErrStreamInPlace has the client read a source of unknown length to its end before it is written in place.
// If that source failed halfway, the half would have the file's name, and a drop box lets nobody remove it.
var ErrStreamInPlace = fault.New(fault.ErrNeedsLength, "the server allows no temporary file, so the source must be read to its end first")

// Writer does the steps of one upload. Each step after Lookup is about the path that was looked up last.
type Writer interface {
	Renamer
	// Lookup returns the path that a symlink leads to or, if path is no symlink, its state. It fails for a folder.
	Lookup(path string) (state State, next string, err error)
	// ForbidsRename reports that a temporary file should not be tried, since it could not be renamed.
	// refusedBefore says that an earlier upload to the same folder could not be.
	ForbidsRename(refusedBefore bool) bool
	// TempPaths returns the paths to try, in order.
	TempPaths() []TempPath
	// WriteTemp writes the whole body to a new file, with its mode and time, and makes missing folders. mayExist says
	// that the file may have been created. The error is [ErrRefused] only if none of the body has been read.
	WriteTemp(temp string) (mayExist bool, err error)
	// Commit renames temp to the target, if the request's conditions still hold. [ErrOccupied] asks for a swap.
	Commit(temp string) error
	// WriteInPlace is WriteTemp for the target itself. Unless overwrite is set, it does what it can to
	// keep from replacing a file, and may fail with [ErrOccupied].
	WriteInPlace(overwrite bool) (Opened, error)
}

// TempPath is a pair of unused paths beside the target: for the new file, and for the old one during a swap.
type TempPath struct{ New, Old string }

// Opened says how a server opened the target for writing.
type Opened int

// The ways. OpenedNew means that the server was asked to fail if the file exists.
const (
	NotOpened Opened = iota
	OpenedAny
	OpenedNew
)

// Quirks holds what failed uploads have shown of each server, for later ones. The zero value is ready, and safe for concurrent use.
type Quirks struct{ known sync.Map }

// quirk is a key in a Quirks.
type quirk struct {
	origin     string
	credential schemes.Credential
	kind, path string
}

// The kinds of quirk.
const (
	refusesRename = "an upload to this folder could not be renamed"
	isIncomplete  = "this file was written in place, and could be neither finished nor removed"
)

func (a *Attempt) quirk(kind, path string) quirk {
	return quirk{a.Request.URL.Origin(), a.Request.Credential, kind, path}
}

// Upload stores a file at target, or where the symlinks there lead. It writes a temporary file and renames that.
// If the server allows no such thing, it writes in place, but never over an existing file, unless an earlier attempt left that unfinished.
// If w is an [Appender], it continues the temporary file that the journal of [Attempt.Storing] names.
func (a *Attempt) Upload(w Writer, quirks *Quirks, target string, ifAbsent bool) error {
	for range maxSymlinks + 1 {
		state, next, err := w.Lookup(target)
		if err != nil {
			return err
		}
		if next == "" {
			a.target, a.state, a.quirks = target, state, quirks
			return a.write(w, ifAbsent)
		}
		target = next
	}
	return ErrSymlinkLoop
}

func (a *Attempt) write(w Writer, ifAbsent bool) error {
	if notes := a.earlierNotes(); len(notes) > 0 {
		return a.resume(w, notes)
	}
	if _, found := a.quirks.known.LoadAndDelete(a.quirk(isIncomplete, a.target)); found {
		a.NoteUnfinished(a.target)
		return a.writeInPlace(w, nil) // with no reason to give, it overwrites
	}
	if ifAbsent && a.state == Exists {
		return fault.ErrTaken
	}
	_, refusedBefore := a.quirks.known.Load(a.renameQuirk())
	skipsTemp := refusedBefore && a.state != Exists
	if skipsTemp || w.ForbidsRename(refusedBefore) {
		return a.writeInPlace(w, errRenameForbidden)
	}
	var err error
	for _, temp := range w.TempPaths() {
		a.recordTemp(w, temp.New)
		var mayExist bool
		if mayExist, err = w.WriteTemp(temp.New); mayExist {
			a.note(leftover{temp.New, unfinishedFormat, false})
		}
		if err == nil {
			return a.commit(w, temp, ifAbsent)
		}
		a.clearNotesIfClean()
		if !isFinalRefusal(err) {
			return err
		}
	}
	return a.writeInPlace(w, cannotReplace("a temporary file beside it", err))
}

func (a *Attempt) renameQuirk() quirk { return a.quirk(refusesRename, path.Dir(a.target)) }

func (a *Attempt) commit(w Writer, temp TempPath, ifAbsent bool) error {
	err := w.Commit(temp.New)
	isOccupied := errors.Is(err, ErrOccupied)
	if isOccupied && ifAbsent {
		return fault.ErrTaken
	}
	if isOccupied {
		a.recordSwap(temp.Old)
		err = a.Swap(w, temp.New, a.target, temp.Old)
	}
	switch {
	case err == nil:
		a.forget(temp.New)
		return nil
	case !isFinalRefusal(err):
		return err
	case isOccupied || a.state == Exists:
		return cannotReplace("a rename", err)
	}
	// There is no file to lose, so the next attempt writes in place.
	a.quirks.known.Store(a.renameQuirk(), true)
	return &schemes.TransientError{Err: fault.New(fs.ErrPermission, "the server refused to rename the upload: %w", err)}
}

// writeInPlace writes to the target itself. If a file is there, it returns errExists or, if that is nil, overwrites the file.
func (a *Attempt) writeInPlace(w Writer, errExists error) error {
	overwrite := errExists == nil
	if a.state == Exists && !overwrite {
		return errExists
	}
	if a.Storing != nil && a.Storing.Size < 0 {
		return ErrStreamInPlace
	}
	opened, err := w.WriteInPlace(overwrite)
	switch {
	case err == nil:
		a.forget(a.target)
	case opened != NotOpened:
		// A server that stores only whole files may still have an old one that it did not show.
		mayBeOldFile := opened == OpenedAny && a.state == Unknown
		a.note(leftover{a.target, unfinishedFormat, mayBeOldFile})
	case errors.Is(err, ErrOccupied):
		return cmp.Or(errExists, err)
	case isFinalRefusal(err): // so an earlier refusal to rename may have been about the name, too
		a.quirks.known.Delete(a.renameQuirk())
	}
	isBlind := a.state == Unknown && !overwrite
	a.MayOverwrite = isBlind && opened != NotOpened
	return err
}

func isFinalRefusal(err error) bool { return errors.Is(err, ErrRefused) && !fault.IsTransient(err) }

var errRenameForbidden = cannotReplace("a rename", fault.Mark(ErrRefused, &schemes.StatusError{Kind: fs.ErrPermission, Message: "permission denied"}))

// cannotReplace returns the error for an old file that is left alone, since the server refuses what a safe replacement needs.
func cannotReplace(what string, refusal error) error {
	return fmt.Errorf("the file exists, and cannot be replaced safely, since the server refuses %s (%w); remove it first, or choose another name", what, refusal)
}
