package store

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// This file keeps an object's storage class and tags when it is uploaded again for
// new headers. They are part of no copy to another key, and any upload resets them.

// IsRewrite reports that req copies an object onto itself.
func IsRewrite(req *schemes.UploadRequest) bool {
	from, to := req.Source.URL, req.URL
	if from == nil || from.Scheme() != to.Scheme() {
		return false
	}
	return from.Host() == to.Host() && KeyOf(from) == KeyOf(to)
}

// KeepHeaders returns a rewrite that also sends the named headers of the old object. A header of the caller's wins.
func KeepHeaders(req *schemes.UploadRequest, names ...string) *schemes.UploadRequest {
	for _, name := range names {
		req = withDefault(req, name, req.Source.Header.Get(name))
	}
	return req
}

func withDefault(req *schemes.UploadRequest, name, value string) *schemes.UploadRequest {
	if value == "" || req.Header[name] != nil {
		return req
	}
	extended := *req
	extended.Header = http.Header{name: {value}}
	maps.Copy(extended.Header, req.Header)
	return &extended
}

// TagFormat is how one store carries tags in headers.
type TagFormat struct {
	// Field sets the tags in an upload, and CountField says in a description how many there are.
	Field, CountField string
}

// KeepTags returns a rewrite that also sets the old object's tags, which ask reads
// from the store, unless the caller gives others. It asks even if none are counted,
// since not every store counts them. It fails if some are, and cannot be read.
func (f TagFormat) KeepTags(req *schemes.UploadRequest, ask func() (Reply, error)) (*schemes.UploadRequest, error) {
	if req.Header[f.Field] != nil {
		return req, nil
	}
	reply, err := ask()
	tags := readTags(reply.Body)
	count := req.Source.Header.Get(f.CountField)
	hasTags := count != "" && count != "0"
	switch {
	case fault.IsTransient(err):
		return nil, err
	case hasTags && tags == "":
		cause := cmp.Or[error](err, &schemes.StatusError{Code: reply.Code, Message: "the reply has none"})
		return nil, fmt.Errorf("new headers would remove the object's tags, which cannot be read; give them in the header %s: %w", f.Field, cause)
	}
	return withDefault(req, f.Field, tags), nil
}

// readTags returns those in a reply of S3 or Azure, written as a query.
func readTags(body []byte) string {
	var set struct {
		Tags []struct{ Key, Value string } `xml:"TagSet>Tag"`
	}
	if xml.Unmarshal(body, &set) != nil {
		return ""
	}
	pairs := make([]string, len(set.Tags))
	for i, tag := range set.Tags {
		pairs[i] = uri.Escape(tag.Key) + "=" + uri.Escape(tag.Value)
	}
	return strings.Join(pairs, "&")
}
