package store

import (
	"crypto/md5"
	"encoding/base64"
	"maps"
	"net/http"
	"slices"
	"strings"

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
	// A web server's fields may be guesses, as a coding from the name a.tar.gz is, but a store's were chosen.
	if isFromStore := req.Source.URL != nil && req.Source.URL.Literal(); isFromStore {
		for _, name := range propertyNames[1:] {
			if value := strings.Join(req.Source.Header[name], ", "); value != "" && FitsHeader(name, value) {
				properties.Set(name, value)
			}
		}
	}
	for _, name := range propertyNames {
		if values := req.Header[name]; values != nil {
			properties[name] = values
		}
	}
	return properties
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
