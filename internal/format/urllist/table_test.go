package urllist

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fetch/fetch/internal/base/fault"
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
			rows = append(rows, strings.Join(strings.Fields(fmt.Sprintln(e.URL, e.Dir+e.Out, cmp.Or(e.Size.String(), "0"), strings.Trim(fmt.Sprint(e.Checksums), "[]"))), " "))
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
		"url,size\nhttp://h/a,1.2 MB\nurl,size\nhttp://h/b,\n":     {"http://h/a 1.2 MB", "http://h/b 0"},
		"url,md5,sha1\nhttp://h/a," + md5Hex + "," + sha1Hex:       {"http://h/a 0 md5:" + md5Hex + " sha1:" + sha1Hex},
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

// expand writes out the M and S that stand for an MD5 and a SHA-1.
var expand = strings.NewReplacer("$M", md5Hex, "$S", sha1Hex).Replace

func TestEveryCheckOfATableIsUsed(t *testing.T) {
	for _, c := range []struct {
		text   string
		chosen Columns
		want   []string
	}{
		{text: "url,expected_sha1\nhttp://h/a,$S", want: []string{"http://h/a 0 sha1:$S"}},
		{text: "url,SHA3-256,SHA2-256,blake2s\nhttp://h/a,$M$M,$M$M,$M$M", want: []string{"http://h/a 0 sha3-256:$M$M sha256:$M$M blake2s:$M$M"}},
		{text: "url,fastq_path,fastq_md5\nhttp://h/a,x,$M", want: []string{"http://h/a 0 md5:$M"}},
		{text: "file_url,mirror_url,file_md5,file_size\nhttp://h/a,http://h/b,$M,7", chosen: Columns{URL: "mirror_url"}, want: []string{"http://h/b 7 md5:$M"}},
		{text: "FASTQ,FASTQ_MD5,PAIRED_FASTQ,PAIRED_FASTQ_MD5\nhttp://h/a,$M,http://h/b,$M", chosen: Columns{URL: "fastq"}, want: []string{"http://h/a 0 md5:$M"}},
		{text: "url,md5_url\nhttp://h/a,http://h/a.md5", want: []string{"http://h/a 0"}},
		{text: "url,total_bytes\nhttp://h/a,7", want: []string{"http://h/a 7"}},
		{text: "url,byteSize\nhttp://h/a,7", want: []string{"http://h/a 7"}},
		{text: "url,file_length\nhttp://h/a,7", want: []string{"http://h/a 7"}},
		{text: "url,Size (kilobytes)\nhttp://h/a,7", want: []string{"http://h/a 7 KB"}},
		{text: "\"Free\ntext\",url,md5,\"More\ntext\"\n,http://h/a,$M,", want: []string{"http://h/a 0 md5:$M"}},
		{text: "\"url\"\t\"md5\"\n\"1\"\t\"http://h/a\"\t\"$M\"", want: []string{"http://h/a 0 md5:$M"}},
		{text: "a.nc $M\nd/b.nc sha1:$S http://h/b\nhttp://h/c?dl=1  $M", want: []string{"a.nc a.nc 0 md5:$M", "http://h/b d/b.nc 0 sha1:$S", "http://h/c?dl=1 0 md5:$M"}},
		{text: "url,MD5 of file\nhttp://h/a,$M", want: []string{"http://h/a 0 md5:$M"}},
		{text: "url,fastq_md5\nhttp://h/a,$M", want: []string{"http://h/a 0 md5:$M"}},
		{text: "url,checksum_type,checksum_value\nhttp://h/a,md5,$M", want: []string{"http://h/a 0 md5:$M"}},
		{text: "url,md5Hash\nhttp://h/a,DMF1ucDxtqgxw5niaXcmYQ==", want: []string{"http://h/a 0 md5:$M"}},
		{text: "url,hashes\nhttp://h/a,md5:$M sha1:$S", want: []string{"http://h/a 0 md5:$M sha1:$S"}},
		{text: "id,url,commit_sha,md5,hashtag\n$M,http://h/a,$S,NaN,cats", want: []string{"http://h/a 0"}},
		{text: "url,Size (MiB)\nhttp://h/a,0.48", want: []string{"http://h/a 0.48 MiB"}},
		{text: "url,file_size_kb\nhttp://h/a,12", want: []string{"http://h/a 12 KB"}},
		{text: "url,expected_size,sample_size\nhttp://h/a,1500.0,7", want: []string{"http://h/a 1500.0"}},
		{text: "url,length\nhttp://h/a,3:45", want: []string{"http://h/a 0"}},
		{text: "#name,url,md5\nx,http://h/a,$M", want: []string{"http://h/a x 0 md5:$M"}},
		{text: "# made today\n# url\tmd5\n# a note\nhttp://h/a\t$M", want: []string{"http://h/a 0 md5:$M"}},
		{text: "# links, and more\nhttp://h/a,b\nhttp://h/c", want: []string{"http://h/a,b 0", "http://h/c 0"}},
		{text: "http://h/a\n checksum=$M\n checksum=$S\n size=1,500", want: []string{"http://h/a 1,500 md5:$M sha1:$S"}},
		{text: "url,note\nhttp://h/a;type=i,Z\xfcrich", want: []string{"http://h/a;type=i 0"}},
		{text: "url,x\nimages.old/a.png,1\nlocalhost:81/a,1", want: []string{"images.old/a.png 0", "http://localhost:81/a 0"}},
		{text: "url,name,size,md5\nhttp://h/a | http://h/b,d/,1;2,$M;", want: []string{`line 2: the row has 2 URLs, but the column "md5" has 1 values`}},
		{text: "url,name,md5\nhttp://h/a,x", want: []string{`line 2: the row is cut short: it ends before the column "md5"`}},
		{
			text:   "image_url,image_md5,thumb_url,thumb_sha1\nhttp://h/a,$M,http://h/b,$S",
			chosen: Columns{URL: "thumb_url"}, want: []string{"http://h/b 0 sha1:$S"},
		},
		{
			text:   "# notes\n# run\tfastq_bytes\tfastq_md5\tfastq_ftp\tsra_md5\tsra_ftp\nR1\t1;2\t$M;$M\tftp.example.org/1;ftp.example.org/2\t$M\t",
			chosen: Columns{URL: "fastq_ftp"}, want: []string{"https://ftp.example.org/1 1 md5:$M", "https://ftp.example.org/2 2 md5:$M"},
		},
		{text: "url,proof\nhttp://h/a,$M", chosen: Columns{Checksum: "proof"}, want: []string{"http://h/a 0 md5:$M"}},
		{text: "url,proof,md5\nhttp://h/a,$M,$M", chosen: Columns{Checksum: "-"}, want: []string{"http://h/a 0"}},
	} {
		got, want := summary(ReadAny(strings.NewReader(expand(c.text)), c.chosen, false)), strings.Split(expand(strings.Join(c.want, "\n")), "\n")
		if !slices.Equal(got, want) {
			t.Errorf("%q: got %q; want %q", c.text, got, want)
		}
	}
}

func TestACheckThatCannotBeUsedAsksForAChoiceOfColumns(t *testing.T) {
	for _, text := range []string{
		"url,proof\nhttp://h/a,$M", "url,\nhttp://h/a,$M", "url,ETag\nhttp://h/a,\"\"\"$M\"\"\"", "url,crc32c\nhttp://h/a,yZRlqg==", "url,blake3\nhttp://h/a,$M$M",
		"url,sha3\nhttp://h/a,$M$M", "url,md5,unpacked_sha1\nhttp://h/a,$M,$S", "url,a_md5,b_md5\nhttp://h/a,$M,$M", "url,md5\nhttp://h/a,1.2E+31",
		"url,URL MD5\nhttp://h/a,$M", "url,git_lfs_sha256\nhttp://h/a,$M$M", "url,thumb_url,thumb_md5\nhttp://h/a,http://h/b,$M",
		"fastq_url,submitted_md5\nhttp://h/a,$M", "url,size,expected_size\nhttp://h/a,1,2",
		"url,size\nhttp://h/a,large", "url,size\nhttp://h/a,0.48", "url\nhttp://h/a,$M", "run\taddress\nR1\thttp://h/a",
	} {
		entries := slices.Collect(ReadAny(strings.NewReader(expand(text)), Columns{}, false))
		if last := entries[len(entries)-1]; !errors.Is(last.Err, fault.ChooseColumn) {
			t.Errorf("%q: got %+v", text, last)
		}
	}
}

func TestATableInAWindowsCodePageIsRefused(t *testing.T) {
	for _, text := range []string{"name,url\r\nZ\xfcrich,http://h/a\r\n", "url;size\r\nhttp://h/a;1\xa0500\r\n"} {
		if got := summary(ReadAny(strings.NewReader(text), Columns{}, false)); len(got) != 1 || !strings.Contains(got[0], "not UTF-8") {
			t.Errorf("%q: got %q", text, got)
		}
	}
}

func TestARowWithARelativeURLMayStartWithAHash(t *testing.T) {
	got := summary(ReadAny(strings.NewReader("name,url,size\n# a note, no more\n#1.bin,a.bin,7\n"), Columns{}, true))
	if want := []string{"a.bin #1.bin 7"}; !slices.Equal(got, want) {
		t.Errorf("got %q; want %q", got, want)
	}
}
