// Package urllist reads a list of URLs: one a line, each followed by any of
// aria2's out=, dir= and checksum= lines, and by size=, fallback=, from= and latest= lines. It also reads a table
// that has a column of URLs, and writes lists, such as a lock file.
//
// A list may come from a server. The caller decides what its lines may reach or
// replace.
package urllist

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/format/filesize"
	"github.com/fetch/fetch/internal/format/textfile"
)

// Entry is one URL of a list, not yet parsed, with its options.
type Entry struct {
	Line int
	URL  string
	// AsKey is URL with any " #" and what follows it, for a store whose keys may hold those.
	AsKey    string
	Out, Dir string
	// Checksums must all match.
	Checksums []checksum.Sum
	// Fallbacks are other URLs of the same file.
	Fallbacks []string
	// From is the URL of the page or list that named the entry, if a server did.
	From string
	// Latest is the URL from which a lock renews the entry, if URL names one fixed version.
	Latest string
	Size   filesize.Size
	// Err says what is wrong with the entry, and on which line.
	Err error
}

// Read yields the entries. One that is wrong has an Err, and the rest follow.
func Read(r io.Reader) iter.Seq[Entry] { return readList(textfile.Lines(r)) }

func readList(lines iter.Seq2[textfile.Line, error]) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		var entry Entry
		flush := func() bool {
			entry.checkIsNoRow()
			return entry.Line == 0 || yield(entry)
		}
		for line, err := range lines {
			if err != nil {
				// Its options may have been lost, so the last entry does not run.
				yield(Entry{Line: cmp.Or(entry.Line, line.Number), URL: entry.URL, Err: fmt.Errorf("reading the list: %w", err)})
				return
			}
			text := unquote(textfile.Trim(line.Text))
			if strings.Trim(text, ",;") == "" || text[0] == '#' {
				continue
			}
			if name, value, ok := cutOption(text, line.Text[0] == ' ' || line.Text[0] == '\t'); ok {
				if entry.Line == 0 {
					entry.Line, err = line.Number, errors.New("an option comes before any URL")
				} else {
					err = entry.set(name, value)
				}
			} else {
				if !flush() {
					return
				}
				entry = Entry{Line: line.Number}
				if failure, isMark := strings.CutPrefix(text, failureMark); isMark {
					entry.Err = &UnrepeatableError{Line: line.Number, Failure: failure}
					continue
				}
				if entry.takeRegistryLine(text) {
					continue
				}
				text, _, _ = strings.Cut(text, "\t#")
				text, entry.Fallbacks = cutFallbacks(text)
				entry.AsKey = textfile.Trim(text)
				entry.URL, err = readURL(text)
			}
			if err != nil && entry.Err == nil {
				entry.Err = fault.Invalid("line %d: %w", line.Number, err)
			}
		}
		flush()
	}
}

// unquote undoes a spreadsheet's quoting of a cell.
func unquote(text string) string {
	isOneQuotedCell := len(text) >= 2 && text[0] == '"' && text[len(text)-1] == '"' && !strings.Contains(text, `","`)
	if isOneQuotedCell {
		return textfile.Trim(strings.ReplaceAll(text[1:len(text)-1], `""`, `"`))
	}
	return text
}

func cutOption(text string, indented bool) (name, value string, ok bool) {
	name, value, ok = strings.Cut(text, "=")
	name = strings.ToLower(textfile.Trim(name))
	isKnown := slices.Contains([]string{"out", "dir", "checksum", "size", "fallback", "from", "latest"}, name)
	couldBeOption := indented && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
	return name, textfile.Trim(value), ok && (isKnown || couldBeOption)
}

func (e *Entry) set(name, value string) (err error) {
	switch {
	case value == "":
		return fmt.Errorf("%s= has no value", name)
	case name == "out":
		e.Out = value
	case name == "dir":
		e.Dir = value
	case name == "checksum":
		sum, err := checksum.Parse(value)
		e.addChecksum(sum)
		return err
	case name == "fallback":
		e.Fallbacks = append(e.Fallbacks, value)
	case name == "size" && !e.Size.IsZero():
		return errors.New("the URL has two size= lines")
	case name == "size":
		e.Size, err = filesize.Parse(value)
	case name == "latest":
		e.Latest = value
	case name == "from":
		e.From = value
	default:
		return fmt.Errorf("the option %s= is unknown; a list can have out=, dir=, checksum=, size=, fallback= and from=", name)
	}
	return err
}

// maxChecksums is more than there are algorithms, so an entry with that many fails whatever the rest are.
const maxChecksums = 32

func (e *Entry) addChecksum(sum checksum.Sum) {
	isWorthAdding := !sum.IsZero() && len(e.Checksums) < maxChecksums && !slices.Contains(e.Checksums, sum)
	if isWorthAdding {
		e.Checksums = append(e.Checksums, sum)
	}
}

// takeRegistryLine reads "NAME CHECKSUM URL", as pooch's registries have it. Without the URL, NAME is the URL too.
func (e *Entry) takeRegistryLine(text string) bool {
	if !strings.Contains(text, " ") {
		return false
	}
	fields := strings.Fields(text)
	hasOwnURL := len(fields) == 3 && startsWithScheme(fields[2]) && !startsWithScheme(fields[0])
	isRegistryLine := (len(fields) == 2 || hasOwnURL) && isChecksum(fields[1]) && !isChecksum(fields[0])
	if !isRegistryLine {
		return false
	}
	sum, _ := checksum.Parse(strings.Trim(fields[1], `"'`)) // isChecksum has tried it
	e.addChecksum(sum)
	e.URL = fields[0]
	if hasOwnURL {
		e.URL = fields[2]
	}
	if !startsWithScheme(fields[0]) {
		e.Out = fields[0]
	}
	e.AsKey = e.URL
	return true
}

// checkIsNoRow refuses a table's row that has no header above it. Its checksum would
// be sent as a part of the URL, and a server may well ignore that.
func (e *Entry) checkIsNoRow() {
	if couldBeRow := e.Err == nil && len(e.Checksums) == 0 && strings.ContainsAny(e.URL, checksumSeparators); !couldBeRow {
		return
	}
	cells := strings.FieldsFunc(e.URL, func(r rune) bool { return strings.ContainsRune(checksumSeparators, r) })
	hasChecksumCell := len(cells) > 1 && slices.ContainsFunc(cells[1:], isChecksum) && !strings.HasPrefix(strings.ToLower(e.URL), "data:")
	if hasChecksumCell {
		e.Err = columnError("line %d: a checksum follows the URL, but no header such as url,sha256 names the columns; if it is a part of the URL, percent-encode the separator", e.Line)
	}
}

// cutFallbacks takes aria2's line of URLs with tabs between. Any other columns are left for readURL to refuse.
func cutFallbacks(text string) (first string, rest []string) {
	cells := strings.FieldsFunc(text, func(r rune) bool { return r == '\t' })
	for i := range cells {
		cells[i] = textfile.Trim(cells[i])
		if !startsWithScheme(cells[i]) {
			return text, nil
		}
	}
	if len(cells) < 2 {
		return text, nil
	}
	return cells[0], cells[1:]
}

func startsWithScheme(text string) bool {
	scheme, _, found := strings.Cut(text, "://")
	return found && scheme != "" && strings.Trim(strings.ToLower(scheme), "abcdefghijklmnopqrstuvwxyz0123456789+-.") == ""
}

func readURL(text string) (string, error) {
	text, _, _ = strings.Cut(text, " #")
	text = textfile.Trim(text)
	if strings.HasPrefix(strings.ToLower(text), "data:") {
		return text, nil
	}
	_, afterSpace, _ := strings.Cut(text, " ")
	start, _, hasScheme := strings.Cut(text, "://")
	isInLaterCell := hasScheme && strings.ContainsAny(start, ",;") && !strings.ContainsAny(start, "?=")
	switch {
	case strings.Contains(text, "\t"), text[0] == '"', isInLaterCell:
		return "", columnError("the line has several columns, but no header names the one with the URLs; in a list, a name goes on an indented out= line")
	case strings.Contains(afterSpace, "://"):
		return "", errors.New("the line has a URL after other text; put one URL on each line")
	case strings.HasSuffix(text, ","), strings.HasSuffix(text, ";"):
		return "", errors.New("the line ends in a separator, as a spreadsheet's empty column does; remove it, or percent-encode it")
	}
	return text, nil
}
