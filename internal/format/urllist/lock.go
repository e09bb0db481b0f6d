package urllist

import (
	"bytes"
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
	// laterLockHeading is that of a lock file with latest= lines, which a reader of format 1 refuses.
	laterLockHeading = lockTitle + "2"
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
	case heading != lockHeading && heading != laterLockHeading:
		return nil, fault.Invalid("it is a lock file of a later release")
	}
	for entry := range Read(bytes.NewReader(text)) {
		if entry.Err != nil {
			return nil, entry.Err
		}
		if len(entry.Checksums) == 0 || entry.Out == "" {
			return nil, fault.Invalid("line %d: each URL of a lock file has an out= and a checksum= line", entry.Line)
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// FormatLock returns the text of a lock file.
func FormatLock(entries []Entry) []byte {
	text := []byte(lockHeading + "\n")
	if slices.ContainsFunc(entries, func(e Entry) bool { return e.Latest != "" }) {
		text = []byte(laterLockHeading + "\n")
	}
	for _, e := range entries {
		text = e.Append(text)
	}
	return text
}
