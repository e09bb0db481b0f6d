package urllist

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/format/textfile"
)

const (
	lockTitle = "# fetch lock "
	// lockHeading has the number of the format.
	lockHeading = lockTitle + "1"
)

// ReadLock reads a list that is to be written again, so it takes only one that [FormatLock] could have made.
func ReadLock(r io.Reader) (entries []Entry, err error) {
	text, err := io.ReadAll(textfile.Decode(r))
	if err != nil {
		return nil, err
	}
	text = bytes.TrimSpace(text)
	heading := textfile.Trim(string(text[:bytes.IndexAny(append(slices.Clip(text), '\n'), "\r\n")]))
	switch {
	case len(text) == 0:
	case !strings.HasPrefix(heading, lockTitle):
		return nil, fault.New(fs.ErrExist, "it exists, and is no lock file: it does not start with %q", lockHeading)
	case heading != lockHeading:
		return nil, fault.Invalid("it is a lock file of a later release")
	}
	for entry := range Read(bytes.NewReader(text)) {
		if entry.Err != nil {
			return nil, entry.Err
		}
		if entry.Checksum.IsZero() || entry.Out == "" {
			return nil, fault.Invalid("line %d: each URL of a lock file has an out= and a checksum= line", entry.Line)
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// FormatLock writes each entry's AsKey as its URL.
func FormatLock(entries []Entry) []byte {
	text := []byte(lockHeading + "\n")
	for _, e := range entries {
		text = fmt.Appendf(text, "%s\n", e.AsKey)
		if e.Dir != "" {
			text = fmt.Appendf(text, "  dir=%s\n", e.Dir)
		}
		text = fmt.Appendf(text, "  out=%s\n  checksum=%s\n", e.Out, e.Checksum)
		for _, fallback := range e.Fallbacks {
			text = fmt.Appendf(text, "  fallback=%s\n", fallback)
		}
	}
	return text
}

// CheckLockable refuses an entry that would not be read back as it is.
func CheckLockable(e Entry) error {
	read, err := ReadLock(bytes.NewReader(FormatLock([]Entry{e})))
	if err != nil || len(read) != 1 || read[0].AsKey != e.AsKey || read[0].Dir != e.Dir || read[0].Out != e.Out || !slices.Equal(read[0].Fallbacks, e.Fallbacks) {
		return fault.Invalid("a list cannot hold this name or URL, which has a control character, or a space or separator at its end")
	}
	return nil
}
