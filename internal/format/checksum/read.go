package checksum

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/format/textfile"
	"github.com/fetch/fetch/schemes"
)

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
