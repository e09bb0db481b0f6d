package textfile

import (
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/fetch/fetch/schemes"
)

func readAll(r io.Reader) (texts []string, err error) {
	for line, err := range Lines(r) {
		if err != nil {
			return texts, err
		}
		texts = append(texts, line.Text)
	}
	return texts, nil
}

func TestLines(t *testing.T) {
	for name, c := range map[string]struct {
		content string
		want    []string
		err     error
	}{
		"empty":                 {},
		"every ending":          {content: "a\nb\r\nc\rd", want: []string{"a", "b", "c", "d"}},
		"blank lines":           {content: "\r\r\n\na\r", want: []string{"", "", "", "a"}},
		"UTF-8 with a mark":     {content: "\ufeffa\n", want: []string{"a"}},
		"UTF-16 with a mark":    {content: "\xff\xfe\xe9\x00\n\x00", want: []string{"é"}},
		"UTF-16 without a mark": {content: "a\x00\n\x00", err: fs.ErrInvalid},
	} {
		for _, r := range []io.Reader{strings.NewReader(c.content), iotest.OneByteReader(strings.NewReader(c.content))} {
			if got, err := readAll(r); !slices.Equal(got, c.want) || !errors.Is(err, c.err) {
				t.Errorf("%s: got %q, %v", name, got, err)
			}
		}
	}
}

func TestALineThatAFailureCutShortIsNotYielded(t *testing.T) {
	got, err := readAll(io.MultiReader(strings.NewReader("whole\nhal"), iotest.ErrReader(io.ErrUnexpectedEOF)))
	if !slices.Equal(got, []string{"whole"}) || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestALineOverTheLimitFails(t *testing.T) {
	if _, err := readAll(strings.NewReader(strings.Repeat("x", MaxLine+1))); !errors.Is(err, schemes.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func TestTrimRemovesInvisibleSpaces(t *testing.T) {
	if got := Trim("\ufeff\u00a0 a b\u200b\t"); got != "a b" {
		t.Errorf("got %q", got)
	}
}
