package checksum

import (
	"slices"
	"strings"
	"unicode"
	"unsafe"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/format/rowlimit"
	"github.com/fetch/fetch/internal/format/textfile"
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
