package checksum

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"unicode"
	"unsafe"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/format/rowlimit"
	"github.com/fetch/fetch/internal/format/textfile"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// parser reads a checksum file line by line.
type parser struct {
	File
	memory int

	line    int32
	framing framing
	// section is the algorithm of the last heading, if any.
	section string
	// open is the record that began in openLine.
	open     record
	openLine int32
}

func (p *parser) parseLine(text string) {
	text = strings.TrimLeftFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' })
	line := textfile.Trim(text)
	if line == "" || p.framing.skips(line) {
		return
	}
	// A clear-signed text escapes a dash so.
	text, line = strings.TrimPrefix(text, "- "), strings.TrimPrefix(line, "- ")
	if line[0] == '#' || line[0] == ';' {
		p.endRecord()
		p.parseHeading(line)
		return
	}
	f, isEntry := splitLine(text)
	isWhole := isEntry && textfile.Trim(f.name) != ""
	if !isWhole && p.open.extend(line) {
		return
	}
	p.endRecord()
	if isEntry {
		p.add(f, p.line, false)
		return
	}
	p.parseAmbiguous(line)
}

// parseAmbiguous reads a line in a layout that ordinary text can have too.
func (p *parser) parseAmbiguous(line string) {
	if r, ok := beginRecord(line); ok {
		p.open, p.openLine = r, p.line
		return
	}
	f, ok := splitNameFirst(line)
	if !ok {
		f, ok = splitDamaged(line)
	}
	if ok {
		p.add(f, p.line, true)
	} else if !p.parseHeading(line) {
		p.addBadLine(unreadable, p.line)
	}
}

// parseHeading notes the algorithm that a line names, and reports whether the line says no more than that.
func (p *parser) parseHeading(line string) bool {
	words := wordsOf(line)
	algorithm, mentions := headingIn(words)
	if mentions {
		p.section = algorithm
	}
	return algorithm != "" && len(slices.DeleteFunc(words, meansChecksum)) == 1
}

func (p *parser) endRecord() {
	r := p.open
	p.open = record{}
	r.name = withSlashes(r.name)
	switch {
	case r == record{}:
	case r.digits != "":
		p.add(r.fields, p.openLine, !r.fromTool)
	case r.fromTool && r.name != "", isFileName(r.name), !p.parseHeading(r.name + " " + r.algorithm):
		p.addBadLine(unreadable, p.openLine)
	}
}

func (p *parser) add(f fields, line int32, isAmbiguous bool) {
	e := f.entry(p.section)
	e.line, e.isAmbiguous = line, isAmbiguous
	mayBeProse := isAmbiguous && f.algorithm == "" && (e.text == "" || !isDigest(f.digits))
	if isBadLine := e.flaw == damaged && mayBeProse && isHex(f.digits); isBadLine {
		p.addBadLine(e.flaw, line)
		return
	}
	p.entries = p.appendCounted(p.entries, e)
	if f.url == "" {
		return
	}
	if u, err := uri.Parse(f.url); err == nil {
		e.text = urlKey(u) + e.text[len(e.name()):]
		p.byURL = p.appendCounted(p.byURL, e)
	}
}

func (p *parser) appendCounted(entries []entry, e entry) []entry {
	p.memory += int(unsafe.Sizeof(e)) + rowlimit.TextCost(e.text)
	return append(entries, e)
}

func (p *parser) addBadLine(why flaw, line int32) {
	if len(p.badLines) < maxBadLines {
		p.badLines = append(p.badLines, entry{flaw: why, line: line})
	}
}

// file returns the parsed file. If any entry is in an unambiguous layout, an
// ambiguous one applies only to the name that it gives.
func (p *parser) file() (*File, error) {
	if !slices.ContainsFunc(p.entries, func(e entry) bool { return e.flaw == 0 }) {
		return nil, p.errNoChecksum()
	}
	isSure := func(e entry) bool { return e.flaw == 0 && !e.isAmbiguous }
	hasSure := slices.ContainsFunc(p.entries, isSure)
	p.entries = slices.DeleteFunc(p.entries, func(e entry) bool {
		isBadLine := hasSure && e.isAmbiguous && e.name() == ""
		if isBadLine {
			p.addBadLine(unreadable, e.line)
		}
		return isBadLine
	})
	slices.SortFunc(p.entries, byBaseThenName)
	slices.SortFunc(p.byURL, byBaseThenName)
	for _, entries := range byName(p.entries) {
		if hasSure && !slices.ContainsFunc(entries, func(e entry) bool { return !e.isAmbiguous }) {
			continue
		}
		if p.only != nil {
			p.only = nil
			break
		}
		p.only = entries
	}
	return new(p.File), nil
}

func (p *parser) errNoChecksum() error {
	if len(p.entries) > 0 {
		return fault.New(ErrMismatch, "it holds no checksum; %v", p.entries[0].flaw.at(p.entries[0].line))
	}
	return fault.New(ErrMismatch, `it holds no checksum; each line should be like "HEX  name" or "SHA256 (name) = HEX"`)
}

const (
	// MaxFile is the most bytes that a checksum file may have.
	MaxFile = 256 << 20
	// maxMemory is the most bytes that its entries may occupy.
	maxMemory = 256 << 20
	// maxEntries allows three algorithms for each of a million files.
	maxEntries = 3_000_000
	// maxBadLines is how many lines that name no file are reported.
	maxBadLines = 100
)

// ParseNamedFile reads the GNU, BSD, OpenSSL, PowerShell, gpg and certutil layouts,
// and lines with the name first. It ignores comments, headings and signatures,
// and keeps note of any other line. A file with no checksum is an error.
// The file's own name, such as B2SUMS, may give its algorithm.
func ParseNamedFile(r io.Reader, name string) (*File, error) {
	limited := http.MaxBytesReader(nil, io.NopCloser(r), MaxFile)
	text := bufio.NewReaderSize(textfile.Decode(limited), 16<<10)
	p := parser{section: algorithmInName(name)}
	read := p.readLines
	if start, _ := text.Peek(text.Size()); isZeroTerminated(start) { // an error comes again, after start
		read = p.readZeroTerminated
	}
	err := read(text)
	if _, isTooLarge := errors.AsType[*http.MaxBytesError](err); isTooLarge {
		return nil, fault.New(schemes.ErrTooLarge, "it is over the limit of %d MiB", MaxFile>>20)
	}
	if err != nil {
		return nil, err
	}
	return p.file()
}

func (p *parser) readLines(r io.Reader) error {
	for line, err := range textfile.Lines(r) {
		if err != nil {
			return err
		}
		p.line = int32(line.Number)
		p.parseLine(line.Text)
		if err := p.checkLimits(); err != nil {
			return err
		}
	}
	p.endRecord()
	return nil
}

// isZeroTerminated reports the start of what sha256sum -z writes.
func isZeroTerminated(start []byte) bool {
	first, _, found := bytes.Cut(start, []byte{0})
	_, ok := splitZeroTerminated(string(first))
	return found && ok
}

// splitZeroTerminated refuses a name that holds further entries, as when a crash put zeros after plain lines.
func splitZeroTerminated(text string) (f fields, ok bool) {
	for _, line := range strings.Split(text, "\n")[1:] {
		if _, isEntry := splitLine(line); isEntry {
			return f, false
		}
	}
	return splitRaw(text)
}

func (p *parser) readZeroTerminated(r io.Reader) error {
	records := bufio.NewScanner(r)
	records.Buffer(nil, textfile.MaxLine)
	records.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if end := bytes.IndexByte(data, 0); end >= 0 {
			return end + 1, data[:end], nil
		}
		if atEOF && len(data) > 0 {
			return len(data), data, nil
		}
		return 0, nil, nil
	})
	for records.Scan() {
		p.line++
		if f, ok := splitZeroTerminated(records.Text()); ok {
			p.add(f, p.line, false)
		} else if records.Text() != "\n" { // which an editor adds
			p.addBadLine(unreadable, p.line)
		}
		if err := p.checkLimits(); err != nil {
			return err
		}
	}
	if errors.Is(records.Err(), bufio.ErrTooLong) {
		return fault.New(schemes.ErrTooLarge, "line %d is over the limit of %d MiB", p.line+1, textfile.MaxLine>>20)
	}
	return records.Err()
}

func (p *parser) checkLimits() error {
	switch {
	case len(p.entries) > maxEntries:
		return fault.New(schemes.ErrTooLarge, "it is over the limit of %d checksums", maxEntries)
	case p.memory > maxMemory:
		return fault.New(schemes.ErrTooLarge, "it is over the limit of %d MiB in memory", maxMemory>>20)
	}
	return nil
}
