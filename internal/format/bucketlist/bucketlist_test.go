package bucketlist_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fetch/fetch/internal/format/bucketlist"
	"github.com/fetch/fetch/uri"
)

type items = []bucketlist.Item

var noon = time.Date(2020, 2, 3, 12, 0, 0, 0, time.UTC)

func s3(content string) string {
	return `<?xml version="1.0" encoding="UTF-8"?><ListBucketResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/">` + content + "</ListBucketResult>"
}

func azure(blobs, rest string) string {
	return "\ufeff" + `<?xml version="1.0" encoding="utf-8"?><EnumerationResults><Blobs>` + blobs + "</Blobs>" + rest + "</EnumerationResults>"
}

const (
	truncated = "<IsTruncated>true</IsTruncated>"
	encoded   = "<EncodingType>url</EncodingType>"
	oddNames  = "<Contents><Key>a+b%2B%0A</Key></Contents><CommonPrefixes><Prefix>d%20/</Prefix></CommonPrefixes>"
)

var pages = map[string]struct {
	text string
	want bucketlist.Page
}{
	"s3 empty": {text: s3("")},
	"s3 object": {
		s3("<Contents><Key> a&amp;b </Key><LastModified>2020-02-03T12:00:00.000Z</LastModified><ETag>&quot;e-2&quot;</ETag><Size>5000000000</Size></Contents>"),
		bucketlist.Page{Items: items{{Key: " a&b ", Size: 5e9, ModTime: noon, Version: "e-2"}}},
	},
	"s3 nonsense in a size and a time": {
		s3("<Contents><Key>a</Key><LastModified>soon</LastModified><Size>-7</Size></Contents>"),
		bucketlist.Page{Items: items{{Key: "a", Size: -1}}},
	},
	"s3 empty size": {s3("<Contents><Key>a</Key><Size/></Contents>"), bucketlist.Page{Items: items{{Key: "a", Size: -1}}}},
	"s3 raw names":  {s3(oddNames), bucketlist.Page{Items: items{{Key: "a+b%2B%0A", Size: -1}, {Key: "d%20/", IsFolder: true}}}},
	"s3 encoded names": {
		s3(oddNames + encoded),
		bucketlist.Page{Items: items{{Key: "a b+\n", Size: -1}, {Key: "d /", IsFolder: true}}},
	},
	"s3 token, which is never encoded": {
		s3(encoded + "<NextContinuationToken>a+%41</NextContinuationToken>"),
		bucketlist.Page{Next: uri.Param{Name: "continuation-token", Value: "a+%41"}},
	},
	"s3 marker": {s3(truncated + encoded + "<NextMarker>a+b</NextMarker>"), bucketlist.Page{Next: uri.Param{Name: "marker", Value: "a b"}}},
	"s3 last key as the marker": {
		s3(truncated + "<Contents><Key>z</Key></Contents><CommonPrefixes><Prefix>d/</Prefix></CommonPrefixes>"),
		bucketlist.Page{Items: items{{Key: "z", Size: -1}, {Key: "d/", IsFolder: true}}, Next: uri.Param{Name: "marker", Value: "z"}},
	},
	"s3 cut short": {
		s3(truncated + "<KeyCount>1</KeyCount><Contents><Key>a</Key></Contents>"),
		bucketlist.Page{Items: items{{Key: "a", Size: -1}}, CutShort: true},
	},
	"s3 cut short and empty": {s3(truncated), bucketlist.Page{CutShort: true}},

	"azure empty":  {text: azure("", "<NextMarker/>")},
	"azure marker": {azure("", "<NextMarker>2!a</NextMarker>"), bucketlist.Page{Next: uri.Param{Name: "marker", Value: "2!a"}}},
	"azure blob": {
		azure(`<Blob><Name>a%41</Name><Properties><Last-Modified>Mon, 03 Feb 2020 12:00:00 GMT</Last-Modified><Etag>0x8D</Etag>
			<Content-Length>0</Content-Length><Content-Type>text/csv</Content-Type><Content-MD5>1B2M2Y8AsgTpgAmY7PhCfg==</Content-MD5></Properties></Blob>`, ""),
		bucketlist.Page{Items: items{{Key: "a%41", ModTime: noon, Version: "0x8D", MediaType: "text/csv", Digest: "md5:d41d8cd98f00b204e9800998ecf8427e"}}},
	},
	"azure encoded names": {
		azure(`<Blob><Name Encoded="true">a+%01</Name></Blob><BlobPrefix><Name Encoded="true">d%01/</Name></BlobPrefix>`, ""),
		bucketlist.Page{Items: items{{Key: "a+\x01", Size: -1}, {Key: "d\x01/", IsFolder: true}}},
	},
	"azure folder in another case": {
		azure("<Blob><Name>d</Name><Metadata><a>b</a><Hdi_isfolder>True</Hdi_isfolder></Metadata></Blob>", ""),
		bucketlist.Page{Items: items{{Key: "d/", IsFolder: true}}},
	},
	"azure blob that is written in place": {
		azure("<Blob><Name>a</Name><Properties><BlobType>AppendBlob</BlobType><Content-MD5>1B2M2Y8AsgTpgAmY7PhCfg==</Content-MD5></Properties></Blob>", ""),
		bucketlist.Page{Items: items{{Key: "a", Size: -1}}},
	},
	"azure blob that is a folder": {
		azure("<Blob><Name>d</Name><Metadata><hdi_isfolder>true</hdi_isfolder></Metadata></Blob>", ""),
		bucketlist.Page{Items: items{{Key: "d/", IsFolder: true}}},
	},
}

var readers = map[string]func([]byte) (bucketlist.Page, error){"s3": bucketlist.ReadS3, "azure": bucketlist.ReadAzure}

func TestPages(t *testing.T) {
	for name, c := range pages {
		store, _, _ := strings.Cut(name, " ")
		got, err := readers[store]([]byte(c.text))
		if err != nil || !slices.Equal(got.Items, c.want.Items) || got.Next != c.want.Next || got.CutShort != c.want.CutShort {
			t.Errorf("%s: got %+v and %v; want %+v", name, got, err, c.want)
		}
	}
}

func TestWhatIsNoListingIsNoEmptyOne(t *testing.T) {
	for _, text := range []string{"", "{}", "<html></html>", "<Error><Code>SlowDown</Code></Error>", "<ListBucketResult>", "<EnumerationResults><Blobs>"} {
		for store, read := range readers {
			if page, err := read([]byte(text)); err == nil {
				t.Errorf("%s: %q gave %+v", store, text, page)
			}
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, c := range pages {
		f.Add([]byte(c.text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		for store, read := range readers {
			page, err := read(text)
			hasNext := page.Next != uri.Param{}
			if err != nil && (page.Items != nil || hasNext) || hasNext && (page.CutShort || page.Next.Value == "") {
				t.Errorf("%s: got %+v and %v", store, page, err)
			}
			for _, item := range page.Items {
				if item.Size < -1 {
					t.Errorf("%s: got %+v", store, item)
				}
			}
		}
	})
}
