// Package ftplist reads FTP listings: MLSD, and the Unix, NetWare, DOS, VMS and
// EPLF forms of LIST. Names stay the bytes that the server sent.
//
// It assumes nothing about the text, and leaves making names safe to its caller.
package ftplist

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"strings"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/lazyregexp"
	"github.com/fetch/fetch/internal/format/rowlimit"
	"github.com/fetch/fetch/schemes"
)

const maxLine = 1 << 20

// Entry is one line of a listing.
type Entry struct {
	Name string
	Mode fs.FileMode
	// Target is where a symlink leads, if the server shows that.
	Target string
	// Size is -1 if it is unknown, and for all but regular files.
	Size    int64
	ModTime time.Time
	// ExactTime and RoughSize say how far the format can be trusted.
	ExactTime, RoughSize bool
}

// Listing is a parsed listing.
type Listing struct {
	Entries []Entry
	// Withheld names the files that the server would neither describe nor send.
	Withheld []string
	// Unread counts the lines that made no sense, and FirstUnread is one of them.
	Unread      int
	FirstUnread string
}

// Parse reads a listing. Times without a year are placed before now.
func Parse(r io.Reader, now time.Time) (*Listing, error) {
	p := parser{now: now, budget: rowlimit.Budget{Limit: rowlimit.MaxRawMemory}}
	limited := &io.LimitedReader{R: r, N: schemes.MaxListing + 1}
	lines := bufio.NewScanner(limited)
	lines.Buffer(nil, maxLine)
	lines.Split(splitKeepingCR)
	for p.tooLarge == nil && lines.Scan() {
		p.line(lines.Text())
	}
	switch {
	case p.tooLarge != nil:
		return nil, p.tooLarge
	case limited.N == 0:
		return nil, fault.New(schemes.ErrTooLarge, "the listing is over the limit of 256 MiB")
	case errors.Is(lines.Err(), bufio.ErrTooLong):
		return nil, fault.New(schemes.ErrTooLarge, "a line of the listing is over the limit of 1 MiB")
	}
	p.drop(&p.wrapped)
	p.drop(&p.heading)
	return new(p.Listing), lines.Err()
}

func splitKeepingCR(data []byte, atEOF bool) (int, []byte, error) {
	advance, line, err := bufio.ScanLines(data, atEOF)
	if advance > len(line) && data[len(line)] == '\r' {
		line = data[:len(line)+1]
	}
	return advance, line, err
}

type parser struct {
	Listing
	now time.Time
	// tooLarge is set once the budget is spent.
	budget   rowlimit.Budget
	tooLarge error
	// wrapped is a long VMS name, whose other columns are on the next line.
	wrapped string
	// heading is a first line that is a total if the output of ls follows it.
	heading string
	// open says that the last entry's line ended in a bare LF, though others
	// end in CRLF, so its name may hold a line break.
	open, sawCR bool
}

func (p *parser) line(text string) {
	text, hasCR := strings.CutSuffix(text, "\r")
	continues := p.open
	p.sawCR = p.sawCR || hasCR
	p.open = false
	if p.wrapped != "" && strings.IndexAny(text, " \t") == 0 {
		text, p.wrapped = p.wrapped+text, ""
	}
	p.drop(&p.wrapped)
	if _, isUnix := parseMode(text); isUnix {
		p.heading = ""
	}
	p.drop(&p.heading)

	isFirstLine := len(p.Entries) == 0 && p.Unread == 0
	switch entry, ok := p.entry(text); {
	case ok:
		if !entry.Mode.IsRegular() {
			entry.Size = -1
		}
		entry.Name, entry.Target = strings.Clone(entry.Name), strings.Clone(entry.Target)
		p.Entries, p.tooLarge = rowlimit.Append(&p.budget, p.Entries, entry, rowlimit.TextCost(entry.Name, entry.Target))
		p.open = p.sawCR && !hasCR
	case continues && len(p.Entries[len(p.Entries)-1].Name) < 1024:
		p.Entries[len(p.Entries)-1].Name += "\n" + text
		p.open, p.tooLarge = !hasCR, p.budget.Spend(rowlimit.TextCost("\n"+text))
	case isVMSName(strings.TrimSpace(text)):
		p.wrapped = text
	case headingLine().MatchString(text):
	case vmsDenial().MatchString(text):
		name, _ := vmsName(strings.TrimSpace(text))
		p.Withheld, p.tooLarge = rowlimit.Append(&p.budget, p.Withheld, strings.Clone(name), rowlimit.TextCost(name))
	case isFirstLine && anyTotal().MatchString(text):
		if strings.ContainsAny(text, "123456789") { // a total of 0 needs no entry after it
			p.heading = text
		}
	default:
		p.unread(text)
	}
}

func (p *parser) entry(text string) (entry Entry, ok bool) {
	if entry, ok = parseUnix(text, p.now); ok {
		return entry, true
	}
	for _, parse := range []func(string) (Entry, bool){parseFacts, parseDOS, parseVMS, parseEPLF} {
		if entry, ok = parse(text); ok {
			return entry, true
		}
	}
	return Entry{}, false
}

// drop counts a line that was held back, if there is one, as unread.
func (p *parser) drop(held *string) {
	if *held != "" {
		p.unread(*held)
		*held = ""
	}
}

func (p *parser) unread(text string) {
	p.Unread++
	if p.Unread == 1 {
		p.FirstUnread = text
	}
}

// headingLine matches the headings and totals around the entries.
var headingLine = lazyregexp.New(`(?i)^\s*(|(total|insgesamt|итого):? -?[\d.,]+[kmgt]?|(grand )?total of \d.*|\.:|(directory )?\S+:\[\S+\]` +
	`|\d+ (file|dir)\(s\).*|.*%RMS-[EW]-(FNF|NMF).*|%DIRECT-W-NOFILES.*)\s*$`)

// anyTotal matches the shape that the total of ls has in any language and encoding.
var anyTotal = lazyregexp.New(`^\s*[^\d\s:]+( [^\d\s:]+)?( ?[:：] *| +)\d+([.,]\d+)* ?[^\d\s.]{0,3}\s*$`)
