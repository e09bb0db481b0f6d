package urllist

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/format/checksum"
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
		switch {
		case h == nil && chosen != Columns{}:
			yield(Entry{Line: 1, Err: fault.Invalid("columns were chosen, but no row near the top names the one with the URLs")})
		case h == nil, h.width() == 1 && h.separator == '\t' && chosen == Columns{URL: chosen.URL}: // a list with a heading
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
	// failed is where err, which comes after the lines ahead, was met.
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
func (q *lineQueue) findHeader(chosen Columns, mayBeRelative bool) (best *header, number int) {
	var taken int
	for i := range maxPreamble {
		line, ok := q.peek(i)
		text := textfile.Trim(line.Text)
		if !ok || isOfAList(text) || best != nil && best.hasURL(line.Text) {
			break
		}
		if isComment(text) {
			continue
		}
		h := asHeader(line.Text, chosen)
		if h != nil && (!mayBeRelative || h.width() > 1) && (best == nil || h.width() >= best.width()) {
			best, number, taken = h, line.Number, i+1
		}
	}
	q.ahead = q.ahead[taken:]
	return best, number
}

// isOfAList reports a line that starts with a URL, or is an option.
func isOfAList(text string) bool {
	text = strings.ToLower(strings.TrimLeft(text, `"`))
	_, _, isOption := cutOption(text, false)
	scheme, rest, _ := strings.Cut(text, ":")
	isShortURL := slices.Contains([]string{"data", "file", "mailto"}, scheme) && rest != "" && rest[0] != ' '
	return isOption || isShortURL || startsWithScheme(text)
}

// isComment is false for the heading of a column that numbers the rows.
func isComment(text string) bool {
	return strings.HasPrefix(text, "#") && strings.IndexAny(text, ",;\t") != 1
}

func (h *header) width() (named int) {
	for _, heading := range h.headings {
		if heading != "" {
			named++
		}
	}
	return named
}

func (h *header) hasURL(line string) bool {
	cells, _ := splitRow(line, h.separator)
	return slices.ContainsFunc(cells, startsWithScheme)
}

// splitRow takes a stray quote within a cell as it is, as spreadsheets do.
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
	for err != nil && taken < maxRowLines && len(text) < textfile.MaxLine && strings.Count(text, `"`)%2 == 1 {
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
		entry := Entry{Line: line.Number}
		if err == nil && h.isNoRow(cells) {
			continue
		}
		if err == nil {
			err = h.fill(&entry, cells)
		}
		if err != nil {
			entry.Err = fault.Invalid("line %d: %w", line.Number, err)
		}
		if !yield(entry) {
			return
		}
	}
	if lines.err != nil {
		yield(Entry{Line: lines.failed.Number, Err: fmt.Errorf("reading the list: %w", lines.err)})
	}
}

// isNoRow reports a blank row, a comment, or the header again where two files were joined.
func (h *header) isNoRow(cells []string) bool {
	isNote := strings.HasPrefix(cells[0], "#") && !startsWithScheme(cell(cells, h.url))
	return strings.Join(cells, "") == "" || isNote || slices.Equal(cells, h.headings)
}

func cell(cells []string, column int) string {
	if column < 0 || column >= len(cells) {
		return ""
	}
	return cells[column]
}

func (h *header) fill(entry *Entry, cells []string) error {
	entry.URL, entry.Out = cell(cells, h.url), cell(cells, h.name)
	entry.AsKey = entry.URL
	switch {
	case strings.Join(cells[min(len(cells), len(h.headings)):], "") != "":
		return fmt.Errorf("the row has more cells than the header; put quotes around one that holds a %q", h.separator)
	case entry.URL == "":
		return errors.New("the row has no URL")
	case strings.Contains(entry.URL+entry.Out, "\n"):
		return errors.New("its name or URL has a line break, as from a stray quote")
	case strings.HasSuffix(entry.Out, "/"):
		entry.Dir, entry.Out = entry.Out, ""
	}
	// Only a plain count is exact: 1.2 MB and 1.2E+11 are rounded, and 1,234 may be either.
	if size, err := strconv.ParseUint(cell(cells, h.size), 10, 63); err == nil {
		entry.Size = int64(size)
	}
	for _, column := range h.checksums {
		sum, err := readChecksum(cell(cells, column), h.headings[column])
		if err != nil {
			return fmt.Errorf("the column %q: %w", h.headings[column], err)
		}
		if entry.Checksum.IsZero() || !sum.IsZero() && sum.Algorithm().Size() > entry.Checksum.Algorithm().Size() {
			entry.Checksum = sum
		}
	}
	return nil
}

func readChecksum(text, heading string) (checksum.Sum, error) {
	if slices.Contains([]string{"", "-", "na", "n/a", "null", "none"}, strings.ToLower(text)) {
		return checksum.Sum{}, nil
	}
	if algorithm := algorithmOf(heading); algorithm != "" && !strings.ContainsAny(text, ":=-") {
		text = algorithm + ":" + text
	}
	return checksum.Parse(text)
}
