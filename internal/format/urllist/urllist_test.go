package urllist_test

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/fetch/fetch/internal/format/textfile"
	"github.com/fetch/fetch/internal/format/urllist"
	"github.com/fetch/fetch/internal/testkit/testfile"
)

const (
	md5  = "0123456789abcdef0123456789abcdef"
	list = "http://h/a.bin\n  out=x y.bin\n\tDIR = sub\n checksum=md5=" + md5 + "\n# note\n\n  http://h/b.bin#x # why\n\"http://h/c,d\"\n"
)

func read(r io.Reader) (entries []string) {
	for e := range urllist.Read(r) {
		if e.Err != nil {
			entries = append(entries, e.Err.Error())
		} else {
			entries = append(entries, strings.TrimRight(fmt.Sprintf("%s|%s|%s|%s", e.URL, e.Out, e.Dir, strings.Trim(fmt.Sprint(e.Checksums), "[]")), "|"))
		}
	}
	return entries
}

func TestListReadsTheSameHoweverItWasSaved(t *testing.T) {
	want := []string{"http://h/a.bin|x y.bin|sub|md5:" + md5, "http://h/b.bin#x", "http://h/c,d"}
	for form, r := range testfile.Saved(list) {
		if got := read(r); !slices.Equal(got, want) {
			t.Errorf("%s: got %q", form, got)
		}
	}
}

func TestBadLineIsReportedByNumberAndTheRestRuns(t *testing.T) {
	for text, want := range map[string]string{
		"out=x":                            "line 1: an option comes before any URL",
		"http://h/a\n split=4":             "line 2: the option split= is unknown",
		"http://h/a\n checksum=md5=abc":    "line 2: a md5 checksum is 32 hex digits",
		"http://h/a\n out=":                "line 2: out= has no value",
		"\nhttp://h/a\tname":               "line 2: the line has several columns",
		"http://h/a http://h/b":            "line 1: the line has a URL after other text",
		"http://h/a\n md5=" + md5:          "line 2: the option md5= is unknown",
		"http://h/a\n size=1\n size=2":     "line 3: the URL has two size= lines",
		"http://h/a?dl=1," + md5:           "line 1: a checksum follows the URL",
		"http://h/a?dl=1 " + md5 + " 1500": "line 1: a checksum follows the URL",
		"x,y,http://h/a":                   "line 1: the line has several columns",
		"http://h/a,":                      "line 1: the line ends in a separator",
	} {
		if got := read(strings.NewReader(text + "\nhttp://h/last")); len(got) != 2 || !strings.HasPrefix(got[0], want) || got[1] != "http://h/last" {
			t.Errorf("%q: got %q; want %q", text, got, want)
		}
	}
}

func TestUnreadableListSaysWhy(t *testing.T) {
	for want, r := range map[string]io.Reader{
		"UTF-16 without a byte order mark": strings.NewReader("h\x00t\x00t\x00p\x00"),
		"over the limit of 4 MiB":          strings.NewReader(strings.Repeat("a", 3*textfile.MaxLine)),
		"the disk failed":                  io.MultiReader(strings.NewReader("http://h/cut-sho"), iotest.ErrReader(errors.New("the disk failed"))),
	} {
		if got := read(r); len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("got %.200q; want %q", got, want)
		}
	}
	if long := "http://h/" + strings.Repeat("a", textfile.MaxLine-20); !slices.Equal(read(strings.NewReader(long)), []string{long}) {
		t.Error("a line just below the limit was not read")
	}
}

func FuzzRead(f *testing.F) {
	f.Add(list)
	f.Add("\xff\xfeh\x00\r\x00\n\x00")
	f.Fuzz(func(t *testing.T, text string) {
		var last int
		for e := range urllist.Read(strings.NewReader(text)) {
			if e.Line <= last || e.Err == nil && (e.URL == "" || strings.ContainsAny(e.URL+e.Out+e.Dir, "\r\n\x00")) {
				t.Errorf("after line %d, got %+v", last, e)
			}
			last = e.Line
		}
	})
}
