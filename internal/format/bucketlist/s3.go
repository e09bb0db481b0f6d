package bucketlist

import (
	"cmp"
	"encoding/xml"
	"strings"
	"time"

	"github.com/fetch/fetch/uri"
)

type s3Result struct {
	XMLName                                         xml.Name `xml:"ListBucketResult"`
	EncodingType, NextContinuationToken, NextMarker string
	IsTruncated                                     bool
	// KeyCount is only in the second version of the API.
	KeyCount       *int
	Contents       []struct{ Key, LastModified, ETag, Size string }
	CommonPrefixes []struct{ Prefix string }
}

// ReadS3 reads a page of either version of S3's listing, which many other stores speak too.
func ReadS3(text []byte) (Page, error) {
	result, err := decode[s3Result](text)
	if err != nil {
		return Page{}, err
	}
	var page Page
	for _, object := range result.Contents {
		modified, _ := time.Parse(time.RFC3339, object.LastModified) // it then stays unknown
		page.Items = append(page.Items, Item{
			Key: result.unescape(object.Key), Size: sizeOf(object.Size), ModTime: modified, Version: strings.Trim(object.ETag, `"`),
		})
	}
	for _, folder := range result.CommonPrefixes {
		page.Items = append(page.Items, Item{Key: result.unescape(folder.Prefix), IsFolder: true})
	}
	marker := cmp.Or(result.unescape(result.NextMarker), lastKey(page.Items))
	pagesByMarker := result.IsTruncated && result.KeyCount == nil && marker != ""
	switch {
	case result.NextContinuationToken != "":
		page.Next = uri.Param{Name: "continuation-token", Value: result.NextContinuationToken}
	case pagesByMarker:
		page.Next = uri.Param{Name: "marker", Value: marker}
	default:
		page.CutShort = result.IsTruncated
	}
	return page, nil
}

// unescape decodes a key if the reply says that it is encoded, since some stores send raw keys whatever was asked.
func (r s3Result) unescape(key string) string {
	if r.EncodingType != "url" {
		return key
	}
	return uri.Unescape(strings.ReplaceAll(key, "+", " "))
}

func lastKey(items []Item) (last string) {
	for _, item := range items {
		last = max(last, item.Key)
	}
	return last
}
