package urllist

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/fetch/fetch/internal/base/address"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/lazyregexp"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/format/filesize"
	"github.com/fetch/fetch/internal/format/textfile"
)

// This file turns the cells of a table's row into entries.

// isNoRow reports a blank row, a comment, or the header again where two files were joined.
func (h *header) isNoRow(cells []string) bool {
	isWhole := h.url > 0 && len(cells) >= len(h.headings)
	hasURL := isAddress(cell(cells, h.url)) || h.mayBeRelative && isWhole && cells[h.url] != ""
	isComment := strings.HasPrefix(cells[0], "#") && !hasURL
	return strings.Join(cells, "") == "" || isComment || slices.Equal(cells, h.headings)
}

// withoutRowNumber drops the number that R writes before each row, and gives no heading.
func (h *header) withoutRowNumber(cells []string) []string {
	hasOneMore := h.separator == '\t' && len(cells) == len(h.headings)+1
	startsWithRowNumber := hasOneMore && strings.Trim(cells[0], "0123456789") == "" && isAddress(cells[h.url+1]) && !isAddress(cells[h.url])
	if startsWithRowNumber {
		return cells[1:]
	}
	return cells
}

func cell(cells []string, column int) string {
	if column < 0 || column >= len(cells) {
		return ""
	}
	return cells[column]
}

// checkUnread refuses a row with a checksum that would go unused.
func (h *header) checkUnread(cells []string) error {
	for _, unread := range h.unread {
		text := cell(cells, unread.column)
		if text == "" {
			continue
		}
		first := splitCell(text, checksumSeparators)[0]
		if seemsChecksum := isChecksum(first) || unread.isSuspect && len(first) >= minChecksumLength; seemsChecksum {
			return columnError("column %d, %.60q, seems to hold checksums that would not be used, so the rest of the table is not read", unread.column+1, h.headings[unread.column])
		}
	}
	return nil
}

// minChecksumLength is that of a CRC-32 in hex or base64.
const minChecksumLength = 8

func isChecksum(text string) bool {
	const md5Length = 32
	if len(text) < md5Length-len("md5-") {
		return false
	}
	_, err := checksum.Parse(strings.Trim(text, `"'`))
	return err == nil
}

// entriesOf returns an entry for each file of a row.
func (h *header) entriesOf(cells []string) ([]Entry, error) {
	urls := splitURLs(cell(cells, h.url))
	switch {
	case strings.Join(cells[min(len(cells), len(h.headings)):], "") != "":
		return nil, fmt.Errorf("the row has more cells than the header; put quotes around one that holds a %q", h.separator)
	case len(cells) < h.needed:
		return nil, fmt.Errorf("the row is cut short: it ends before the column %.60q", h.headings[h.needed-1])
	case urls[0] == "":
		return nil, errors.New("the row has no URL")
	case !utf8.ValidString(cell(cells, h.url) + cell(cells, h.name) + cell(cells, h.size)):
		return nil, errors.New("its name, URL or size is not UTF-8, as if saved in a Windows code page; save the table as CSV UTF-8")
	}
	entries := make([]Entry, len(urls))
	for i, url := range urls {
		if !h.mayBeRelative {
			url = withScheme(url)
		}
		entries[i] = Entry{URL: url, AsKey: url}
	}
	if err := h.fill(entries, cells, h.name, nameSeparators, setName); err != nil {
		return nil, err
	}
	if err := h.fill(entries, cells, h.size, sizeSeparators, setSize); err != nil {
		return nil, err
	}
	for _, column := range h.checksums {
		if err := h.fill(entries, cells, column, checksumSeparators, addChecksums); err != nil {
			return nil, err
		}
	}
	if slices.ContainsFunc(entries, func(e Entry) bool { return strings.Contains(e.URL+e.Dir+e.Out, "\n") }) {
		return nil, errors.New("its name or URL has a line break, as from a stray quote")
	}
	return entries, nil
}

// What may stand between the values of several files in one cell, in the order to try.
const (
	nameSeparators     = ";|\n,"
	sizeSeparators     = ";|\n, "
	checksumSeparators = ";|\n, "
)

// fill gives each entry its part of a cell.
func (h *header) fill(entries []Entry, cells []string, column int, separators string, set func(*Entry, string, notation) error) error {
	text := cell(cells, column)
	if text == "" {
		return nil
	}
	heading, values := h.headings[column], []string{text}
	isForAll := isPlaceholder(text) || column == h.name && strings.HasSuffix(text, "/") && !strings.ContainsAny(text, separators)
	if isForAll {
		values = slices.Repeat(values, len(entries))
	} else if len(entries) > 1 {
		values = splitCell(text, separators)
	}
	if len(values) != len(entries) {
		return columnError("the row has %d URLs, but the column %.60q has %d values", len(entries), heading, len(values))
	}
	for i, value := range values {
		if err := set(&entries[i], value, h.notations[column]); err != nil {
			return fault.Mark(fault.ChooseColumn, fmt.Errorf("the column %.60q: %w", heading, err))
		}
	}
	return nil
}

// splitCell splits text at the first of the separators that it has.
func splitCell(text, separators string) []string {
	for _, separator := range separators {
		if !strings.ContainsRune(text, separator) {
			continue
		}
		values := strings.Split(strings.TrimSuffix(text, string(separator)), string(separator))
		for i := range values {
			values[i] = textfile.Trim(values[i])
		}
		return values
	}
	return []string{text}
}

// isPlaceholder reports what programs write for a missing value.
func isPlaceholder(text string) bool {
	return len(text) <= len("unknown") && slices.Contains([]string{"", "-", "-1", "na", "n/a", "nan", "null", "none", "unknown"}, strings.ToLower(text))
}

func setName(e *Entry, text string, _ notation) error {
	if strings.HasSuffix(text, "/") {
		e.Dir = text
	} else {
		e.Out = text
	}
	return nil
}

func setSize(e *Entry, text string, n notation) (err error) {
	if isPlaceholder(text) {
		return nil
	}
	if hasNoUnit := strings.ContainsAny(text[len(text)-1:], "0123456789"); hasNoUnit {
		text += " " + n.unit
	}
	e.Size, err = filesize.Parse(text)
	if err != nil && n.isLooseSize {
		return nil
	}
	return err
}

func addChecksums(e *Entry, text string, n notation) error {
	if isPlaceholder(text) {
		return nil
	}
	if n.isOtherAlgorithm {
		return errors.New("checksums of that algorithm cannot be verified")
	}
	if sum, err := readChecksum(text, n.algorithm); err == nil {
		e.addChecksum(sum)
		return nil
	}
	for _, value := range splitCell(text, checksumSeparators) {
		sum, err := readChecksum(value, n.algorithm)
		if err != nil {
			return err
		}
		e.addChecksum(sum)
	}
	return nil
}

// readChecksum uses the heading's algorithm, unless the text has one. It may then be in base64, as stores give it.
func readChecksum(text, algorithm string) (checksum.Sum, error) {
	text = strings.Trim(text, `"'`)
	switch {
	case algorithm == "" || strings.ContainsAny(strings.TrimRight(text, "="), ":=-"):
		return checksum.Parse(text)
	case strings.HasSuffix(text, "="):
		return checksum.Parse(algorithm + "-" + text)
	}
	return checksum.Parse(algorithm + ":" + text)
}

var urlSeparator = lazyregexp.New(`[;|,\s]+`)

// splitURLs splits a cell wherever a separator is followed by a scheme, or by the host that
// the cell starts with. A URL may have those separators too, and other URLs in its query.
func splitURLs(text string) (urls []string) {
	if !strings.ContainsAny(text, ";|, \n") {
		return []string{text}
	}
	host, start := hostPattern().FindString(text), 0
	for _, gap := range urlSeparator().FindAllStringIndex(text, -1) {
		const maxScheme = 32
		before, rest := text[start:gap[0]], text[gap[1]:]
		startsURL := startsWithScheme(rest[:min(len(rest), maxScheme)]) || host != "" && strings.HasPrefix(rest, host)
		if !startsURL || before == "" {
			continue
		}
		if strings.Count(before, "://") > 1 {
			break
		}
		urls, start = append(urls, before), gap[1]
	}
	if len(urls) > 0 {
		text = strings.TrimRight(text, ";|,")
	}
	return append(urls, text[start:])
}

const hostLabel = `[a-z0-9-]+`

// hostPattern matches a host that cannot well be a folder's name, and the slash after it.
var hostPattern = lazyregexp.New(`(?i)^(?:localhost|\d+\.\d+\.\d+\.\d+|(?:www|ftp)(?:\.` + hostLabel + `){2,}|(?:` + hostLabel + `\.)+(?:` + address.SiteDomains + `|(?:ac|co|gov|org|edu)\.[a-z]{2}))(?::\d+)?/`)

func startsWithHost(text string) bool { return hostPattern().MatchString(text) }

func isAddress(text string) bool { return startsWithScheme(text) || startsWithHost(text) }

// withScheme completes a URL that starts with its host: by https, or by http on this machine.
func withScheme(url string) string {
	if startsWithScheme(url) || !startsWithHost(url) {
		return url
	}
	host := url[:strings.IndexAny(url, ":/")]
	if address.IsLocal(host) {
		return "http://" + url
	}
	return "https://" + url
}
