// Package textfile reads the lines of a file, however an editor saved it.
//
// It assumes nothing about what the lines mean.
package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"strings"
	"unicode"

	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
)

// MaxLine is the longest line, in bytes. It holds the longest URL twice over.
const MaxLine = 4 << 20

// Line is a line without its ending.
type Line struct {
	// Number counts from 1.
	Number int
	Text   string
}

// Decode returns r as UTF-8, if a byte order mark says that it is not.
func Decode(r io.Reader) io.Reader {
	return transform.NewReader(r, xunicode.BOMOverride(transform.Nop))
}

// Lines yields the lines of r, which end in LF, CRLF or CR. An error is the last item.
func Lines(r io.Reader) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		source := &failureKeeper{Reader: Decode(r)}
		scanner := bufio.NewScanner(source)
		scanner.Buffer(nil, MaxLine)
		var searched int // so that a long line is not searched again after each read
		scanner.Split(func(data []byte, atEOF bool) (advance int, line []byte, _ error) {
			// A line that a failure cut short must not pass for a whole one.
			if advance, line = splitLine(data, searched, atEOF && source.err == nil); advance > 0 {
				searched = 0
			} else {
				searched = max(len(data)-1, 0)
			}
			return advance, line, nil
		})
		number := 1
		for ; scanner.Scan(); number++ {
			if bytes.IndexByte(scanner.Bytes(), 0) >= 0 {
				yield(Line{Number: number}, fault.Invalid("line %d holds a NUL, so the file is binary or is UTF-16 without a byte order mark; save it as UTF-8", number))
				return
			}
			if !yield(Line{number, scanner.Text()}, nil) {
				return
			}
		}
		if err := scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(Line{Number: number}, fault.New(schemes.ErrTooLarge, "line %d is over the limit of 4 MiB", number))
		} else if err != nil {
			yield(Line{Number: number}, err)
		}
	}
}

func splitLine(data []byte, searched int, atEOF bool) (advance int, line []byte) {
	found := bytes.IndexAny(data[searched:], "\r\n")
	end := searched + found
	isLastLine := found < 0 && atEOF && len(data) > 0
	awaitsLF := found >= 0 && data[end] == '\r' && end == len(data)-1 && !atEOF
	switch {
	case isLastLine:
		return len(data), data
	case found < 0, awaitsLF:
		return 0, nil
	case bytes.HasPrefix(data[end:], []byte("\r\n")):
		return end + 2, data[:end]
	default:
		return end + 1, data[:end]
	}
}

type failureKeeper struct {
	io.Reader
	err error
}

func (k *failureKeeper) Read(p []byte) (int, error) {
	n, err := k.Reader.Read(p)
	if err != io.EOF {
		k.err = err
	}
	return n, err
}

// Trim removes the spaces around text, with the invisible ones that pasting
// and joining files leave behind.
func Trim(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' })
}
