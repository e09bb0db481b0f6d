package urllist

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/format/textfile"
)

const (
	// maxPreamble is how many lines may come before a table's header.
	maxPreamble = 100
	// maxRowLines is how many lines a row may take, for the line breaks in its quoted cells.
	maxRowLines = 100
)

// ReadAny reads a table if a header names a column of URLs, and otherwise a list. If lines may be
// relative references, a heading alone on its line is taken for one.
func ReadAny(r io.Reader, chosen Columns, mayBeRelative bool) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		next, stop := iter.Pull2(textfile.Lines(r))
		defer stop()
		lines := &lineQueue{next: next}
		h, number := lines.findHeader(chosen, mayBeRelative)
		isListWithHeading := h != nil && h.width() == 1 && h.separator == '\t' && chosen == Columns{URL: chosen.URL}
		switch {
		case h == nil && chosen != Columns{}:
			yield(Entry{Line: 1, Err: columnError("columns were chosen, but no row near the top names the one with the URLs")})
		case h == nil, isListWithHeading:
			readList(lines.all)(yield)
		default:
			if err := h.assign(chosen); err != nil {
				yield(Entry{Line: number, Err: fmt.Errorf("line %d: %w", number, err)})
				return
			}
			h.readRows(lines, yield)
		}
	}
}

// lineQueue lets lines be looked at before they are taken.
type lineQueue struct {
	next  func() (textfile.Line, error, bool)
	ahead []textfile.Line
	// failed is where err, which comes after the lines ahead, occurred.
	failed textfile.Line
	err    error
}

func (q *lineQueue) peek(i int) (line textfile.Line, ok bool) {
	for len(q.ahead) <= i && q.err == nil {
		line, err, more := q.next()
		switch {
		case !more:
			return line, false
		case err != nil:
			q.failed, q.err = line, err
		default:
			q.ahead = append(q.ahead, line)
		}
	}
	if len(q.ahead) <= i {
		return line, false
	}
	return q.ahead[i], true
}

func (q *lineQueue) all(yield func(textfile.Line, error) bool) {
	for line, ok := q.peek(0); ok; line, ok = q.peek(0) {
		q.ahead = q.ahead[1:]
		if !yield(line, nil) {
			return
		}
	}
	if q.err != nil {
		yield(q.failed, q.err)
	}
}

// findHeader takes the lines up to the header, or none if a URL starts a line before any.
// A title may pass for a heading, so the header is the widest of the rows before the first URL.
// One that starts with # counts only if the rows below it have its columns.
func (q *lineQueue) findHeader(chosen Columns, mayBeRelative bool) (best *header, number int) {
	var taken int
	for i := range maxPreamble {
		if i < taken { // it is a later line of the header
			continue
		}
		line, ok := q.peek(i)
		text := textfile.Trim(line.Text)
		if isPastPreamble := !ok || isOfAList(text) || best != nil && best.hasURL(line.Text); isPastPreamble {
			break
		}
		h, lines := q.peekHeader(i, chosen)
		isNoBetter := h == nil || mayBeRelative && h.width() == 1 || best != nil && h.width() < best.width()
		if isNoBetter {
			continue
		}
		if !isComment(text) || q.hasRowsOf(h, i+lines) {
			best, number, taken = h, line.Number, i+lines
		}
	}
	q.ahead = q.ahead[taken:]
	if best != nil {
		best.mayBeRelative = mayBeRelative
	}
	return best, number
}

// peekHeader returns the header that starts at line i, or nil, and how many lines it takes. A quoted heading may have line breaks.
func (q *lineQueue) peekHeader(i int, chosen Columns) (h *header, lines int) {
	first, _ := q.peek(i)
	text := first.Text
	for lines = 1; rowContinues(text, lines); lines++ {
		next, ok := q.peek(i + lines)
		if !ok || isOfAList(next.Text) {
			break
		}
		text += "\n" + next.Text
	}
	if h = asHeader(text, chosen); h == nil && lines > 1 {
		return asHeader(first.Text, chosen), 1
	}
	return h, lines
}

// rowContinues reports whether a row of that many lines ends inside quotes, and is within the limits.
func rowContinues(text string, lines int) bool {
	return lines < maxRowLines && len(text) < textfile.MaxLine && strings.Count(text, `"`)%2 == 1
}

// hasRowsOf reports whether the lines from that index on are rows of h, which starts with # and so could be a
// comment. Most must have its width. One is enough if h names a size or a checksum, which must not be dropped.
func (q *lineQueue) hasRowsOf(h *header, from int) bool {
	namesCheck := len(h.find(known().size, ""))+len(h.where(namesChecksum)) > 0
	var rows, fitting int
	for i := from; i < from+maxPreamble && h.width() > 1; i++ {
		line, ok := q.peek(i)
		text := textfile.Trim(line.Text)
		if _, _, isOption := cutOption(text, false); !ok || isOption {
			break
		}
		cells, _ := splitRow(line.Text, h.separator)
		if isComment(text) || strings.Join(cells, "") == "" {
			continue
		}
		rows++
		if len(cells) >= h.width() {
			fitting++
		}
	}
	return 2*fitting > rows || namesCheck && fitting > 0
}

// isOfAList reports a line that starts with a URL, or is an option.
func isOfAList(text string) bool {
	text = strings.ToLower(strings.TrimLeft(text, `"`))
	_, _, isOption := cutOption(text, false)
	scheme, rest, _ := strings.Cut(text, ":")
	isShortURL := slices.Contains([]string{"data", "file", "mailto"}, scheme) && rest != "" && rest[0] != ' '
	return isOption || isShortURL || startsWithScheme(text)
}

// isComment reports a line that starts with #, unless that is the heading of a column that numbers the rows.
func isComment(text string) bool {
	return strings.HasPrefix(text, "#") && strings.IndexAny(text, ",;\t") != 1
}

func (h *header) hasURL(line string) bool {
	cells, _ := splitRow(line, h.separator)
	return slices.ContainsFunc(cells, isAddress)
}

// splitRow splits a row into trimmed cells. It keeps a stray quote within a cell, as spreadsheets do.
func splitRow(text string, separator rune) (cells []string, err error) {
	if separator != '\t' {
		text = textfile.Trim(text)
	}
	cells = strings.Split(text, string(separator))
	for isLazy := false; strings.Contains(text, `"`); isLazy = true {
		reader := csv.NewReader(strings.NewReader(text))
		reader.Comma, reader.LazyQuotes, reader.TrimLeadingSpace = separator, isLazy, separator != '\t'
		if cells, err = reader.Read(); !errors.Is(err, csv.ErrBareQuote) {
			break
		}
	}
	for i := range cells {
		cells[i] = textfile.Trim(cells[i])
	}
	return cells, err
}

// takeRow takes further lines while a quote is open. If it never closes, the first fails alone.
func (q *lineQueue) takeRow(first textfile.Line, separator rune) (cells []string, err error) {
	text, taken := first.Text, 1
	cells, err = splitRow(text, separator)
	for err != nil && rowContinues(text, taken) {
		line, ok := q.peek(taken)
		if !ok {
			break
		}
		text, taken = text+"\n"+line.Text, taken+1
		if strings.Contains(line.Text, `"`) {
			cells, err = splitRow(text, separator)
		}
	}
	if err != nil {
		q.ahead = q.ahead[1:]
		return nil, errors.New("a quote is not closed at the end of its cell")
	}
	q.ahead = q.ahead[taken:]
	return cells, nil
}

func (h *header) readRows(lines *lineQueue, yield func(Entry) bool) {
	for line, ok := lines.peek(0); ok; line, ok = lines.peek(0) {
		cells, err := lines.takeRow(line, h.separator)
		cells = h.withoutRowNumber(cells)
		if err == nil && h.isNoRow(cells) {
			continue
		}
		if err := h.checkUnread(cells); err != nil { // every later row would fail in the same way
			yield(failedRow(line, err))
			return
		}
		var entries []Entry
		if err == nil {
			entries, err = h.entriesOf(cells)
		}
		if err != nil {
			entries = []Entry{failedRow(line, err)}
			entries[0].URL = cell(cells, h.url)
			entries[0].AsKey = entries[0].URL
		}
		for _, entry := range entries {
			entry.Line = line.Number
			if !yield(entry) {
				return
			}
		}
	}
	if lines.err != nil {
		yield(Entry{Line: lines.failed.Number, Err: fmt.Errorf("reading the list: %w", lines.err)})
	}
}

func failedRow(line textfile.Line, err error) Entry {
	return Entry{Line: line.Number, Err: fault.Invalid("line %d: %w", line.Number, err)}
}
