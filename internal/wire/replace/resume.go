package replace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
)

// An upload notes each temporary path before it is used. A later one reads that file back and compares it
// with its source, since nothing less would show a hole, or a change that was made on the server.

// minResumed is the size below which an upload is sent again rather than read back.
const minResumed = 1 << 20

const (
	tempFormat = "temp %q %q %q %d %q"
	swapFormat = "swap %q"
)

// Appender is a [Writer] that can continue a temporary file. Both steps fail with [ErrRefused] if the server does not allow them.
type Appender interface {
	// Modes describes all that decides the mode which WriteTemp gives a file.
	Modes() string
	// ReadTemp calls read with the content and size of a regular file, and returns its error.
	ReadTemp(temp string, read func(content io.Reader, size int64) error) error
	// AppendTemp is WriteTemp for a file that has the first offset bytes of the body, which have been read.
	AppendTemp(temp string, offset int64) error
}

// tempNote is the note about a temporary file.
type tempNote struct {
	path string
	// user, target, size and modes must be the same for the file to be continued.
	user, target string
	size         int64
	modes        string
}

func (n tempNote) String() string {
	return fmt.Sprintf(tempFormat, n.path, n.user, n.target, n.size, n.modes)
}

func parseTempNote(text string) (n tempNote, ok bool) {
	_, err := fmt.Sscanf(text, tempFormat, &n.path, &n.user, &n.target, &n.size, &n.modes)
	return n, err == nil
}

// TempPathsIn returns the temporary files that the notes of an upload name.
func TempPathsIn(notes []string) (paths []string) {
	for _, text := range notes {
		if n, ok := parseTempNote(text); ok {
			paths = append(paths, n.path)
		}
	}
	return paths
}

func (a *Attempt) noteOf(w Writer, temp string) tempNote {
	n := tempNote{path: temp, user: a.Request.Credential.User, target: a.target, size: a.Storing.Size}
	if appender, ok := w.(Appender); ok {
		n.modes = appender.Modes()
	}
	return n
}

func (a *Attempt) hasJournal() bool { return a.Storing != nil && a.Storing.Journal != nil }

// recordTemp notes a temporary file that is about to be made.
func (a *Attempt) recordTemp(w Writer, temp string) {
	if !a.hasJournal() {
		return
	}
	a.Storing.Journal.Add(a.noteOf(w, temp).String())
	a.ownsNotes, a.hasNotedTemp = true, true
	if _, canAppend := w.(Appender); canAppend && a.Storing.Size >= minResumed {
		a.resumable = temp
	}
}

// recordSwap notes the name that the old file is about to get.
func (a *Attempt) recordSwap(aside string) {
	if a.hasJournal() {
		a.Storing.Journal.Add(fmt.Sprintf(swapFormat, aside))
		a.resumable = ""
	}
}

// clearNotesIfClean empties the journal if all that it names is gone.
func (a *Attempt) clearNotesIfClean() {
	if !a.ownsNotes || len(a.leftovers) > 0 {
		return
	}
	if _, hasLock := LockIn(a.Storing.Journal.Notes()); !hasLock {
		a.Storing.Journal.Clear()
	}
}

func (a *Attempt) earlierNotes() []string {
	if !a.hasJournal() || a.hasNotedTemp {
		return nil
	}
	return a.Storing.Journal.Notes()
}

// resume continues and commits the temporary file that the notes name.
func (a *Attempt) resume(w Writer, notes []string) error {
	appender, canAppend := w.(Appender)
	earlier, _ := parseTempNote(notes[0])
	isSameUpload := len(withoutLockNotes(notes)) == 1 && earlier == a.noteOf(w, earlier.path)
	isTaken := a.Storing.IfAbsent && a.state == Exists
	if isWanted := isSameUpload && !isTaken && a.Storing.Size >= minResumed; !isWanted || !canAppend {
		return schemes.ErrCannotResume
	}
	a.ownsNotes, a.resumable = true, earlier.path
	a.note(leftover{earlier.path, unfinishedFormat, false})
	var offset int64
	err := appender.ReadTemp(earlier.path, func(content io.Reader, size int64) error {
		if offset = size; size <= 0 || size > a.Storing.Size {
			return fault.New(ErrRefused, "its file has %d bytes", size)
		}
		a.Storing.Journal.Reuse(size)
		return compare(content, a.Storing.Body, size)
	})
	if err == nil {
		err = appender.AppendTemp(earlier.path, offset)
	}
	if errors.Is(err, ErrRefused) {
		a.ownsNotes, a.resumable, a.leftovers = false, "", nil // the client has it discarded
		return fmt.Errorf("%w: %s", schemes.ErrCannotResume, err.Error())
	} else if err != nil {
		return err
	}
	return a.commit(w, TempPath{New: earlier.path, Old: w.TempPaths()[0].Old}, a.Storing.IfAbsent)
}

// compare reads size bytes of both, and fails with [ErrRefused] if they differ.
func compare(stored, source io.Reader, size int64) error {
	const blockSize = 32 << 10
	found, wanted := make([]byte, blockSize), make([]byte, blockSize)
	for ; size > 0; size -= blockSize {
		n := min(size, blockSize)
		if _, err := io.ReadFull(stored, found[:n]); err != nil {
			return fault.Unexpected(err)
		}
		if _, err := io.ReadFull(source, wanted[:n]); err != nil {
			return err
		}
		if !bytes.Equal(found[:n], wanted[:n]) {
			return fault.New(ErrRefused, "its file is not the start of the source")
		}
	}
	return nil
}

// mayContinue reports that an attempt which ended in err has left nothing but a large file that the next one can continue.
func (a *Attempt) mayContinue(ctx context.Context, err error) bool {
	isInterrupted := fault.IsTransient(err) || err != nil && ctx.Err() != nil
	hasOnlyTemp := len(a.leftovers) == 1 && a.leftovers[0].path == a.resumable
	return isInterrupted && hasOnlyTemp
}

// Discard removes the files that the notes of an upload name, as [schemes.Resumer] asks. It
// first completes or undoes a swap that was interrupted. connect is as for [Attempt.Finish].
func (a *Attempt) Discard(ctx context.Context, notes []string, connect func(work func(Cleaner) error)) error {
	var temp tempNote
	for _, text := range notes {
		var aside string
		if n, ok := parseTempNote(text); ok {
			temp = n
			a.note(leftover{n.path, unfinishedFormat, false})
		} else if _, err := fmt.Sscanf(text, swapFormat, &aside); err == nil {
			a.swap = swap{path: temp.target, aside: aside, successor: temp.path}
			a.note(leftover{aside, asideFormat, true})
		}
	}
	if len(a.leftovers) == 0 {
		return nil
	}
	// The same path may lead to another folder for another user, so that one must see the file.
	isElsewhere := temp.user != a.Request.Credential.User
	connect(func(c Cleaner) error {
		if isElsewhere {
			if state, err := c.Lstat(temp.path); state != Exists || err != nil {
				return err
			}
			isElsewhere = false
		}
		if err := a.cleanUp(c); fault.IsTransient(err) {
			return err
		}
		a.forgetMissing(c)
		return nil
	})
	if isElsewhere {
		return errors.ErrUnsupported
	}
	var err error
	for _, message := range a.reportLeftovers(ctx) {
		err = errors.Join(err, errors.New(message))
	}
	return err
}

// forgetMissing forgets the leftovers that are not there. A refusal to remove a file does not always say that.
func (a *Attempt) forgetMissing(c Cleaner) {
	for _, l := range slices.Clone(a.leftovers) {
		if isMissing(c, l.path) {
			a.forget(l.path)
		}
	}
}

// isMissing reports that a file, or a folder above it, is known not to exist.
func isMissing(c Cleaner, file string) bool {
	for ; file != path.Dir(file); file = path.Dir(file) {
		if state, err := c.Lstat(file); state != Unknown || fault.IsTransient(err) {
			return state == Missing
		}
	}
	return false
}
