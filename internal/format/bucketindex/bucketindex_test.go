package bucketindex_test

import (
	"strings"
	"testing"

	"github.com/fetch/fetch/internal/format/bucketindex"
	"github.com/fetch/fetch/uri"
)

func FuzzRead(f *testing.F) {
	const bucket = "https://example.org/b"
	for _, key := range []string{"pub/a+b", "pub/../x", "pub//x", "pub/d/e", "other", `pub/\..`} {
		f.Add(`<ListBucketResult><IsTruncated>true</IsTruncated><Contents><Key>` + key + `</Key></Contents></ListBucketResult>`)
	}
	u, _ := uri.Parse(bucket + "?prefix=pub/")
	f.Fuzz(func(t *testing.T, text string) {
		folder, _ := bucketindex.At(u, nil, []byte(text))
		page, err := folder.Read(bucketindex.Cursor{}, strings.NewReader(text))
		if err != nil {
			return
		}
		for _, e := range page.Entries {
			if !e.Mode.IsDir() && uri.Unescape(e.URL.String()) != bucket+"/pub/"+e.Name {
				t.Errorf("got %q at %s", e.Name, e.URL)
			}
		}
		_, _, err = bucketindex.Resume(u, page.Next)
		if page.Next != "" && err != nil {
			t.Errorf("the cursor %q: %v", page.Next, err)
		}
	})
}
