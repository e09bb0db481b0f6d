package urllist

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fetch/fetch/internal/testkit/testfile"
)

const (
	md5Hex  = "0cc175b9c0f1b6a831c399e269772661"
	sha1Hex = "86f7e437faa5a7fce15d1ddcb9eaeaea377667b8"
)

func summary(entries func(func(Entry) bool)) (rows []string) {
	for e := range entries {
		if e.Err != nil {
			rows = append(rows, e.Err.Error())
		} else {
			rows = append(rows, strings.Join(strings.Fields(fmt.Sprint(e.URL, " ", e.Out, " ", e.Size, " ", e.Checksum)), " "))
		}
	}
	return rows
}

func TestTablesAsTheyAreSaved(t *testing.T) {
	one := []string{"http://h/a,b x.csv 12 md5:" + md5Hex}
	for text, want := range map[string][]string{
		"url,name,size,md5\n\"http://h/a,b\",x.csv,12," + md5Hex + "\n":                                                      one,
		"sep=;\nFrom http://h/;;\n;;\nFile Name;MD5sum;Size (bytes);Download URL\n\nx.csv;" + md5Hex + ";12;http://h/a,b;\n": one,
		"Download link\n#\tPATH\tLink\tchecksum\tbytes\n1\tx.csv\thttp://h/a,b\t" + md5Hex + "\t12\n":                        one,
		"url\nhttp://h/a,b\n": {"http://h/a,b 0"},
		"url,size\nhttp://h/a,1.2 MB\nurl,size\nhttp://h/b\n":      {"http://h/a 0", "http://h/b 0"},
		"url,md5,sha1\nhttp://h/a," + md5Hex + "," + sha1Hex:       {"http://h/a 0 sha1:" + sha1Hex},
		"note,url\n\"two\nlines\",http://h/a\n5\" disk,http://h/b": {"http://h/a 0", "http://h/b 0"},
		"url,note\nhttp://h/a,\"open\nhttp://h/b,\n,x\nhttp://h/c,1,2": {
			"line 2: a quote is not closed at the end of its cell", "http://h/b 0", "line 4: the row has no URL",
			"line 5: the row has more cells than the header; put quotes around one that holds a ','",
		},
		"Links\nhttp://h/a\n out=z\nhttp://h/b # note": {"http://h/a z 0", "http://h/b 0"},
		"h/a\nh/curl\nhttp://h/b":                      {"h/a 0", "h/curl 0", "http://h/b 0"},
		"url,MD5 (hex)\nhttp://h/a," + md5Hex:          {"http://h/a 0 md5:" + md5Hex},
		"url,name\nhttp://h/a,\"x\nhttp://h/b,y\"":     {"line 2: its name or URL has a line break, as from a stray quote"},
		"url,sha256\nhttp://h/a," + md5Hex:             {`line 2: the column "sha256": a sha256 checksum is 64 hex digits`},
		"url,link\nhttp://h/a,http://h/b":              {`line 1: the url could be in any of the columns "url", "link"`},
		"# url, name\nhttp://h/a\n out=x":              {"http://h/a x 0"},
		"http://h/a\n out=link":                        {"http://h/a link 0"},
	} {
		for how, saved := range testfile.Saved(text) {
			got := summary(ReadAny(saved, Columns{}, false))
			if !slices.Equal(got, want) && !strings.HasPrefix(want[0], "line") { // saving may add lines
				t.Errorf("%q %s: got %q; want %q", text, how, got, want)
			}
		}
		if got := summary(ReadAny(strings.NewReader(text), Columns{}, false)); !slices.Equal(got, want) {
			t.Errorf("%q: got %q; want %q", text, got, want)
		}
	}
}

func TestARelativeReferenceIsNoHeading(t *testing.T) {
	for _, text := range []string{"link\nother\n", "a\n out=Smith, curl\nb\n", "a\nreport,final.url\nb\n", "data:,link\nhttp://h/b\n", "h/a\nh/curl\nhttp://h/b"} {
		if got, want := summary(ReadAny(strings.NewReader(text), Columns{}, true)), summary(Read(strings.NewReader(text))); !slices.Equal(got, want) {
			t.Errorf("%q: got %q; want %q", text, got, want)
		}
	}
}
