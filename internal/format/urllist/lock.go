package urllist

import (
	"errors"
	"io"
	"io/fs"
	"iter"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/format/textfile"
	"github.com/fetch/fetch/schemes"
)

const (
	lockTitle = "# fetch lock "
	// lockHeading has the number of the format.
	lockHeading = lockTitle + "1"
	// laterLockHeading is that of a lock file with latest= lines, which a reader of format 1 refuses.
	laterLockHeading = lockTitle + "2"
)

// ReadLock reads a list that is to be written again, so it takes only one that [FormatLock] could have made.
// An entry with an Err is the last.
func ReadLock(r io.Reader) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		next, stop := iter.Pull2(textfile.Lines(r))
		defer stop()
		lines := &lineQueue{next: next}
		if err := lines.checkLockHeading(); err != nil {
			yield(Entry{Err: err})
			return
		}
		for entry := range readList(lines.all) {
			if isUnpinned := entry.Err == nil && (len(entry.Checksums) == 0 || entry.Out == ""); isUnpinned {
				entry.Err = fault.Invalid("line %d: each URL of a lock file has an out= and a checksum= line", entry.Line)
			}
			if !yield(entry) || entry.Err != nil {
				return
			}
		}
	}
}

// checkLockHeading takes the lines up to the first that is not blank. An empty file passes.
func (q *lineQueue) checkLockHeading() error {
	errOtherKind := fault.New(fs.ErrExist, "it exists, and is no lock file: it does not start with %q", lockHeading)
	for line, err := range q.all {
		switch heading := textfile.Trim(line.Text); {
		case errors.Is(err, fs.ErrInvalid), errors.Is(err, schemes.ErrTooLarge): // it is binary
			return errOtherKind
		case err != nil:
			return fault.Local(err)
		case heading == "":
		case heading == lockHeading, heading == laterLockHeading:
			return nil
		case strings.HasPrefix(heading, lockTitle):
			return fault.Invalid("it is a lock file of a later release")
		default:
			return errOtherKind
		}
	}
	return nil
}

// FormatLock returns the text of a lock file.
func FormatLock(entries []*Entry) []byte {
	text := []byte(lockHeading + "\n")
	if slices.ContainsFunc(entries, func(e *Entry) bool { return e.Latest != "" }) {
		text = []byte(laterLockHeading + "\n")
	}
	for _, e := range entries {
		text = e.Append(text)
	}
	return text
}
