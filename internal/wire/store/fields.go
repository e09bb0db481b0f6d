package store

import (
	"cmp"
	"crypto/md5"
	"encoding/base64"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fetch/fetch/internal/wire/web"
	"github.com/fetch/fetch/schemes"
)

var propertyNames = []string{"Content-Type", "Content-Encoding", "Content-Language", "Content-Disposition", "Cache-Control"}

// Properties returns the standard fields that the new object is to be served with.
func Properties(req *schemes.UploadRequest) http.Header {
	properties := http.Header{}
	if mediaType := web.InheritedType(req); mediaType != "" {
		properties.Set("Content-Type", mediaType)
	}
	// A web server's coding may be a guess from a name such as a.tar.gz, but a store's was chosen.
	isFromStore := req.Source.URL != nil && req.Source.URL.Literal()
	if coding := req.Source.Header["Content-Encoding"]; isFromStore && coding != nil {
		properties["Content-Encoding"] = coding
	}
	for _, name := range propertyNames {
		if values := req.Header[name]; values != nil {
			properties[name] = values
		}
	}
	return properties
}

// KeepingTime returns req with a field of metadata that holds its source's time, since
// the object's own is that of the upload. The caller's field of that name stands.
func KeepingTime(req *schemes.UploadRequest, name string, format func(time.Time) string) *schemes.UploadRequest {
	modTime := cmp.Or(req.ModTime, req.Source.ModTime)
	if modTime.IsZero() || req.Header[name] != nil {
		return req
	}
	timed := *req
	timed.Header = http.Header{name: {format(modTime)}}
	maps.Copy(timed.Header, req.Header)
	return &timed
}

// RFC3339 is how rclone reads a time in the metadata of Google and Azure.
func RFC3339(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// KeptTime reads such a field, in seconds or as RFC 3339 has it. It is zero for any other text.
func KeptTime(field string) time.Time {
	whole, _, _ := strings.Cut(field, ".")
	if seconds, err := strconv.ParseInt(whole, 10, 64); err == nil {
		return time.Unix(seconds, 0).UTC()
	}
	kept, _ := time.Parse(time.RFC3339, field)
	return kept.UTC()
}

// Without returns req without the standard properties, and the other fields that drop
// names. They describe the object, and a store would refuse or misread them on a part.
func Without(req *schemes.Request, drop func(name string) bool) *schemes.Request {
	bare := *req
	bare.Header = maps.Clone(req.Header)
	maps.DeleteFunc(bare.Header, func(name string, _ []string) bool { return drop(name) || slices.Contains(propertyNames, name) })
	return &bare
}

// ContentMD5 returns the field by which a store checks a body.
func ContentMD5(body []byte) http.Header {
	sum := md5.Sum(body)
	return http.Header{"Content-Md5": {base64.StdEncoding.EncodeToString(sum[:])}}
}
