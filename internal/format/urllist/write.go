package urllist

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/format/textfile"
	"github.com/fetch/fetch/schemes"
)

// Append adds the entry's lines to text, with AsKey as its URL.
func (e Entry) Append(text []byte) []byte {
	text = fmt.Appendf(text, "%s\n", e.AsKey)
	option := func(name, value string) {
		if value != "" {
			text = fmt.Appendf(text, "  %s=%s\n", name, value)
		}
	}
	option("dir", e.Dir)
	option("out", e.Out)
	for _, sum := range e.Checksums {
		option("checksum", sum.String())
	}
	option("size", e.Size.String())
	for _, fallback := range e.Fallbacks {
		option("fallback", fallback)
	}
	option("from", e.From)
	option("latest", e.Latest)
	return text
}

// CheckWritable refuses an entry that would not be read back as it is.
func (e Entry) CheckWritable() error {
	read := slices.Collect(Read(bytes.NewReader(e.Append(nil))))
	if readsBack := len(read) == 1 && read[0].Err == nil && read[0].hasTextOf(e); !readsBack {
		return fault.Invalid("a list cannot hold this name or URL, which has a control character, or a space or separator at its end")
	}
	return nil
}

func (e Entry) hasTextOf(other Entry) bool {
	texts := func(e Entry) []string {
		return append([]string{e.AsKey, e.Dir, e.Out, e.From, e.Latest}, e.Fallbacks...)
	}
	return slices.Equal(texts(e), texts(other))
}

// failureMark starts a line that stands for a failure which no entry could try again.
const failureMark = "!failed "

// AppendFailure adds such a line, so that a run of the list cannot pass for the whole job. failure is one line.
func AppendFailure(text []byte, failure string) []byte {
	return fmt.Appendf(text, "%s%s\n", failureMark, failure)
}

// UnrepeatableError is what such a line is read as.
type UnrepeatableError struct {
	Line    int
	Failure string
}

func (e *UnrepeatableError) Error() string {
	return fmt.Sprintf("line %d: run the first command again, for: %s", e.Line, e.Failure)
}

func (*UnrepeatableError) Unwrap() error { return fs.ErrInvalid }

// Retry is the entry of a list that would try a failed file again.
type Retry struct {
	Entry Entry
	// LacksLogin says that the URL had a login or a signature, which is never stored.
	LacksLogin bool
	// HasCredential says that a URL's query, which is stored, may hold a credential.
	HasCredential bool
}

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
