package ftplist_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/fetch/fetch/internal/format/ftplist"
	"github.com/fetch/fetch/internal/testkit/testenv"
	"github.com/fetch/fetch/schemes"
)

var now = time.Date(1994, 11, 15, 12, 45, 0, 0, time.UTC)

// describe gives the type, name, size and time, as Chromium's files order them.
func describe(t *testing.T, text string) (entries []string) {
	t.Helper()
	listing, err := ftplist.Parse(strings.NewReader(text), now)
	if err != nil || listing.Unread > 0 {
		t.Fatalf("got %+v, %v", listing, err)
	}
	for _, e := range listing.Entries {
		kind := map[fs.FileMode]string{0: "-", fs.ModeDir: "d", fs.ModeSymlink: "l", fs.ModeIrregular: "-"}[e.Mode.Type()]
		entries = append(entries, fmt.Sprintf("%s|%s|%d|%s%d|%d", kind, e.Name, e.Size, e.ModTime.Format("2006|1|2|"), e.ModTime.Hour(), e.ModTime.Minute()))
	}
	return entries
}

var expectedEntry = regexp.MustCompile(`(?ms)^([-dl])\n(.*?)` + strings.Repeat(`\n(-?\d+) *`, 6) + `\n`)

func TestChromiumListings(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(testenv.Conformance(t, "chromium-ftp"), "*.expected"))
	if len(paths) == 0 {
		t.Fatal("no listings")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			expected, _ := os.ReadFile(path)
			text, _ := os.ReadFile(strings.TrimSuffix(path, ".expected"))
			// Chromium shows these as empty folders.
			if bytes.Contains(text, []byte(".: Permission denied")) {
				if listing, _ := ftplist.Parse(bytes.NewReader(text), now); listing.Unread == 0 {
					t.Error("the server's complaint was not reported")
				}
				return
			}
			got, charset := describe(t, string(text)), charmap.ISO8859_1
			if strings.Contains(path, "ls-27") {
				charset = charmap.Windows1251
			}
			for i := range got {
				if !utf8.Valid(text) {
					got[i], _ = charset.NewDecoder().String(got[i])
				}
			}
			var want []string
			for _, fields := range expectedEntry.FindAllStringSubmatch(strings.ReplaceAll(string(expected), "\r", "")+"\n", -1) {
				want = append(want, strings.Join(fields[1:], "|"))
			}
			// No command could ask for a blank name, and Chromium leaves it out.
			got = slices.DeleteFunc(got, func(entry string) bool { return strings.TrimSpace(strings.Split(entry, "|")[1]) == "" })
			if !slices.Equal(got, want) {
				t.Errorf("got  %q\nwant %q", got, want)
			}
		})
	}
}

var lines = map[string]string{
	"type=file;size=12;modify=20200203040506.123; a; b":                  "-|a; b|12|2020|2|3|4|5",
	"Type=OS.unix=slink:/a b;Modify=20200203040506; link":                "l|link|-1|2020|2|3|4|5",
	"-rw-r--r-- 1 ftp ftp 5368709120 Dec 24 10:00  leading space":        "-| leading space|5368709120|1993|12|24|10|0",
	"-rw-r--r-- 1 Domain Users 7 Feb 03  2020 Jan 01 2001 x":             "-|Jan 01 2001 x|7|2020|2|3|0|0",
	"drwxr-xr-x+ 2 0 0 4096 2020-02-03 04:05 iso dates":                  "d|iso dates|-1|2020|2|3|4|5",
	"lrwxrwxrwx 1 ftp ftp 2 Feb 03  2020 a -> b -> v2":                   "l|a -> b|-1|2020|2|3|0|0",
	"03-05-24  01:15PM       <DIR>          My Docs":                     "d|My Docs|-1|2024|3|5|13|15",
	"03-05-2024  13:16                1,000 a b.bin":                     "-|a b.bin|1000|2024|3|5|13|16",
	"LONG_NAME.TXT;12\r\n   2/4  3-FEB-2020 04:05:06 [A,B] (RWED,RE,,)":  "-|long_name.txt|1024|2020|2|3|4|5",
	"- [RWCEAFMS] owner                        10 Feb 03  2020 netware!": "-|netware!|10|2020|2|3|0|0",
	"-rw-r--r-- 1 staff staff2123456789 Feb  3  2020 7 Jan 01 2001 x":    "-|7 Jan 01 2001 x|-1|2020|2|3|0|0",
	"-rw-r--r-- 1 a b 4 gen  2  2020 r1 Mar 3 2021 notes":                "-|r1 Mar 3 2021 notes|4|0001|1|1|0|0",
	"-rw-r--r-- 1 ftp1 may 12 2020 Jan 2 10:00 f":                        "-|f|2020|1994|1|2|10|0",
	"-rw-r--r--1234 1 2 5368709120Feb  3  2020 1may":                     "-|1may|5368709120|2020|2|3|0|0",
	"-rw-r--r-- 1 ftp ftp -1294967296 Feb  3  2020 overflow":             "-|overflow|-1|2020|2|3|0|0",
	"03-05-24  01:15PM123456789012345678 wide":                           "-|wide|123456789012345678|2024|3|5|13|15",
	"BIG.ISO;2  ******  3-FEB-2020 04:05 [A,B] (RE,RE,,)":                "-|big.iso|-1|2020|2|3|4|5",
	"DISK:[A.B]C.TXT;2  1  3-FEB-2020 04:05":                             "-|c.txt|512|2020|2|3|4|5",
	"+i8388621.48594,m825718503,r,s280,\tdjb.html":                       "-|djb.html|280|1996|3|1|22|15",
}

func TestLines(t *testing.T) {
	for line, want := range lines {
		if got := describe(t, "total 1\r\n"+line+"\r\n"); !slices.Equal(got, []string{want}) {
			t.Errorf("%q: got %q; want %q", line, got, want)
		}
	}
}

func TestUnknownLinesAreCounted(t *testing.T) {
	got, err := ftplist.Parse(strings.NewReader("what is this\r\ntype=file; a\r\nA.TXT;1\r\n"), now)
	if err != nil || len(got.Entries) != 1 || got.Unread != 2 || got.FirstUnread != "what is this" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestTotalInAnyLanguage(t *testing.T) {
	const entry = "-rw-r--r-- 1 a a 1 Jan 01  2020 a\r\n"
	for _, total := range []string{"Summa 12", "összesen 1,2M", "合計 12", "总用量 12", "\xe8\xf2\xee\xe3\xee 12", "tổng số 4", "totalt: 8"} {
		if got := describe(t, total+"\r\n"+entry); len(got) != 1 {
			t.Errorf("%s: got %q", total, got)
		}
	}
	if got := describe(t, "razem 0\r\n"); len(got) != 0 {
		t.Errorf("got %q", got)
	}
	for _, text := range []string{"Report 12\r\n", "log0\r\n", "log 0.gz\r\n", entry + "Report 12\r\n", "Report 12\r\ntype=file; a\r\n", "ls: a1: Permission denied\r\n" + entry} {
		if got, _ := ftplist.Parse(strings.NewReader(text), now); got.Unread != 1 {
			t.Errorf("%q: got %+v; want one line unread", text, got)
		}
	}
}

func TestVMSFilesThatMayNotBeRead(t *testing.T) {
	const text = "A.DIR;1   %RMS-E-PRV, insufficient privilege or file protection violation\r\n" +
		"B.TXT;23\r\n      <%SYSTEM-F-NOPRIV, insufficient privilege or object protection violation>\r\n" +
		"C.COM;2   no privilege for attempted operation\r\n" +
		"PRIVILEGE.TXT;1  1  3-FEB-2020 04:05\r\n"
	got, err := ftplist.Parse(strings.NewReader(text), now)
	if err != nil || got.Unread != 0 || len(got.Entries) != 1 || !slices.Equal(got.Withheld, []string{"a", "b.txt", "c.com"}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestEndlessLineIsRefused(t *testing.T) {
	if _, err := ftplist.Parse(strings.NewReader(strings.Repeat("x", 3<<20)), now); !errors.Is(err, schemes.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func FuzzParse(f *testing.F) {
	for line := range lines {
		f.Add(line + "\r\n" + line + "\n")
	}
	f.Fuzz(func(t *testing.T, text string) {
		listing, err := ftplist.Parse(strings.NewReader(text), now)
		if err != nil {
			t.Fatal(err)
		}
		for _, e := range listing.Entries {
			if e.Name == "" || e.Size < -1 {
				t.Errorf("got %+v", e)
			}
		}
	})
}
