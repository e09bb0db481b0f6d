// Package replace puts a file at a path so that, whatever fails, the old file there is intact.
//
// It holds the sequence that FTP, SFTP and file URLs share. A handler supplies the single
// steps, and marks its errors with [ErrRefused] and [ErrOccupied] to say what they mean.
package replace

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
)

// A handler adds these to its errors with fault.Mark. After any other error, the step may or may not have been done.
var (
	// ErrRefused means that the server answered no, and changed nothing.
	ErrRefused = errors.New("refused")
	// ErrOccupied means that a step failed because a file is at the target path.
	ErrOccupied = errors.New("occupied")
)

// ErrWrongSize is the kind of the error that [WrongSize] returns.
var ErrWrongSize = errors.New("wrong size")

// WrongSize returns the error for a file that has another size than was sent.
func WrongSize(stored, sent int64) error {
	return &schemes.TransientError{Err: fault.New(ErrWrongSize, "the server stored %d of %d bytes", stored, sent)}
}

// State says whether something exists at a path.
type State int

// The states. Unknown is for a server that will not say, such as a write-only drop box.
const (
	Unknown State = iota
	Missing
	Exists
)

// Renamer renames and removes files on one connection. Neither follows a symlink.
type Renamer interface {
	// Rename need not be able to replace a file.
	Rename(from, to string) error
	Remove(path string) error
}

// Cleaner is the connection on which [Attempt.Finish] cleans up.
type Cleaner interface {
	Renamer
	Lstat(path string) (State, error)
}

// Attempt is one try at an upload or a rename. Call [Attempt.Upload] or [Attempt.Swap], and then [Attempt.Finish].
type Attempt struct {
	Request *schemes.Request
	// Storing, if not nil, is the upload whose journal is kept.
	Storing *schemes.UploadRequest
	Logger  *slog.Logger
	// Redact, if not nil, removes secrets from a path that is to be shown.
	Redact func(path string) string
	// MayOverwrite says that a file was written in place, without knowing whether it existed. Finish warns of that.
	MayOverwrite bool

	// target is the path of an upload once its symlinks have been followed, and state what was there.
	target    string
	state     State
	quirks    *Quirks
	swap      swap
	leftovers []leftover

	// ownsNotes says that the notes in the upload's journal are about this attempt's leftovers.
	ownsNotes bool
	// hasNotedTemp says that it has added one itself. A handler may start it again on another connection, and that note is then no earlier upload's.
	hasNotedTemp bool
	// resumable is the temporary file that a later attempt could continue, if any.
	resumable string
}

// leftover is a file that the attempt may have left on the server.
type leftover struct {
	path string
	// format describes it to the user.
	format string
	// keep says that the clean-up must not try to remove it.
	keep bool
}

const (
	unfinishedFormat = "an unfinished upload may be left as %q"
	replacedFormat   = "the old file, now named %q, could not be removed"
	asideFormat      = "the old file may now be named %q"
)

// NoteUnfinished has Finish name an unfinished upload, and not try to remove it.
func (a *Attempt) NoteUnfinished(path string) { a.note(leftover{path, unfinishedFormat, true}) }

func (a *Attempt) note(l leftover) {
	a.forget(l.path)
	a.leftovers = append(a.leftovers, l)
}

func (a *Attempt) forget(path string) {
	a.leftovers = slices.DeleteFunc(a.leftovers, func(l leftover) bool { return l.path == path })
}

// Finish cleans up after an attempt that ended in err. If there is work, it calls connect, which must supply a
// connection even if ctx is cancelled. It adds the files that are left to err. It logs them too, since err
// may be nil, and the error of an attempt that is retried or cancelled is not shown.
// It leaves a large file that the next attempt can continue, and then marks err with [fault.ErrKept].
func (a *Attempt) Finish(ctx context.Context, err error, connect func(work func(Cleaner) error)) error {
	if a.mayContinue(ctx, err) {
		return fault.Mark(fault.ErrKept, err)
	}
	if a.swap.aside != "" || slices.ContainsFunc(a.leftovers, func(l leftover) bool { return !l.keep }) {
		connect(a.cleanUp)
	}
	a.clearNotesIfClean()
	if a.MayOverwrite {
		a.warn(ctx, "stored in place: the server allows no safer way, and does not say whether it had a file of that name")
	}
	for _, message := range a.reportLeftovers(ctx) {
		if err != nil {
			err = fmt.Errorf("%w; %s", err, message)
		}
	}
	return err
}

func (a *Attempt) warn(ctx context.Context, message string) {
	a.Logger.WarnContext(ctx, message, "url", a.Request.URL.Redacted())
}

// reportLeftovers logs a warning about each file that is left, and returns those warnings.
func (a *Attempt) reportLeftovers(ctx context.Context) (messages []string) {
	for _, l := range a.leftovers {
		if l.path == a.target {
			a.quirks.known.Store(a.quirk(isIncomplete, l.path), true)
		}
		if a.Redact != nil {
			l.path = a.Redact(l.path)
		}
		message := fmt.Sprintf(l.format, l.path)
		a.warn(ctx, message)
		messages = append(messages, message)
	}
	return messages
}

// cleanUp deals with a swap first, which needs to see whether the temporary file is still there.
func (a *Attempt) cleanUp(c Cleaner) error {
	if err := a.recoverSwap(c); isLost(err) {
		return err
	}
	for _, l := range slices.Clone(a.leftovers) {
		if l.keep {
			continue
		}
		if err := c.Remove(l.path); err == nil {
			a.forget(l.path)
		} else if isLost(err) {
			return err
		}
	}
	return nil
}

// isLost reports an error after which it is unknown whether the step was done, such as a lost connection.
func isLost(err error) bool { return err != nil && !errors.Is(err, ErrRefused) }
