package urllist

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

func FuzzTablesAndWriting(f *testing.F) {
	f.Add("A title\nName;URL;Size;MD5\n\"a b\";https://example.org/a;5;b1946ac92492d2347c6235b4d2611184\n")
	f.Add("https://example.org/a\n dir=d\n out=b\n fallback=ftp://example.org/a\n from=https://example.org/\n")
	f.Fuzz(func(t *testing.T, text string) {
		for entry := range ReadAny(strings.NewReader(text), Columns{}, false) {
			if entry.Err != nil || entry.CheckWritable() != nil {
				continue
			}
			twice := slices.Collect(Read(bytes.NewReader(entry.Append(entry.Append(nil)))))
			if len(twice) != 2 || !twice[1].hasTextOf(entry) || !slices.Equal(twice[1].Checksums, entry.Checksums) || twice[1].Size != entry.Size {
				t.Errorf("%+v was read back as %+v", entry, twice)
			}
		}
	})
}
