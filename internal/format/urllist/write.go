package urllist

import (
	"bytes"
	"fmt"
	"io/fs"
	"slices"

	"github.com/fetch/fetch/internal/base/fault"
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
