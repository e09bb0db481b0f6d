package s3test

import (
	"encoding/base64"
	"encoding/xml"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

type listing struct {
	XMLName               xml.Name `xml:"http://s3.amazonaws.com/doc/2006-03-01/ ListBucketResult"`
	KeyCount              int
	IsTruncated           bool
	EncodingType          string `xml:",omitempty"`
	NextContinuationToken string `xml:",omitempty"`
	Contents              []listedObject
	CommonPrefixes        []listedPrefix
}

type listedObject struct {
	Key, LastModified, ETag string
	Size                    int
}

type listedPrefix struct{ Prefix string }

func (s *Server) list(w http.ResponseWriter, r *Request) *Error {
	query := r.URL.Query()
	after, err := base64.StdEncoding.DecodeString(query.Get("continuation-token"))
	if err != nil {
		return badRequest("InvalidArgument")
	}
	s.mu.Lock()
	objects := maps.Clone(s.objects)
	s.mu.Unlock()
	names := namesBelow(objects, query.Get("prefix"), query.Get("delimiter"))
	names = slices.DeleteFunc(names, func(n listedName) bool { return n.text <= string(after) })

	page := listing{EncodingType: query.Get("encoding-type"), IsTruncated: len(names) > s.config.PageSize}
	if page.IsTruncated {
		names = names[:s.config.PageSize]
		page.NextContinuationToken = base64.StdEncoding.EncodeToString([]byte(names[len(names)-1].text))
	}
	for _, name := range names {
		page.add(name, objects[name.text])
	}
	sendXML(w, http.StatusOK, page)
	return nil
}

type listedName struct {
	text     string
	isPrefix bool
}

// namesBelow returns the keys and the common prefixes, in order.
func namesBelow(objects map[string]Object, prefix, delimiter string) (names []listedName) {
	for _, key := range slices.Sorted(maps.Keys(objects)) {
		rest, isBelow := strings.CutPrefix(key, prefix)
		first, _, isNested := strings.Cut(rest, delimiter)
		switch {
		case !isBelow:
		case isNested && delimiter != "":
			names = append(names, listedName{text: prefix + first + delimiter, isPrefix: true})
		default:
			names = append(names, listedName{text: key})
		}
	}
	return slices.Compact(names)
}

func (page *listing) add(name listedName, o Object) {
	text := name.text
	if page.EncodingType == "url" {
		text = strings.ReplaceAll(url.QueryEscape(text), "%2F", "/")
	}
	page.KeyCount++
	if name.isPrefix {
		page.CommonPrefixes = append(page.CommonPrefixes, listedPrefix{text})
		return
	}
	modified := o.ModTime.UTC().Format("2006-01-02T15:04:05.000Z")
	page.Contents = append(page.Contents, listedObject{Key: text, LastModified: modified, ETag: o.ETag, Size: len(o.Data)})
}
