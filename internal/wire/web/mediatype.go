package web

import (
	"mime"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// maxMediaType is far above any real type, and below what servers take for a field.
const maxMediaType = 1 << 10

// InheritedType returns the Content-Type that a copy takes from its source, or "".
// That is untrusted input from another server, so an invalid one is left out.
func InheritedType(req *schemes.UploadRequest) string {
	text := req.Source.MediaType
	_, callerChose := req.Header["Content-Type"]
	isFixed := callerChose || signsType(req.URL)
	if isFixed || len(text) > maxMediaType {
		return ""
	}
	bare, _, err := mime.ParseMediaType(text)
	switch {
	case !strings.Contains(bare, "/"):
		return ""
	case err != nil || !httpguts.ValidHeaderFieldValue(text): // the fault is in a parameter
		return bare
	}
	return text
}

// signsType reports whether u is signed in the older way of S3 and Google Cloud Storage. That signature covers the
// Content-Type, or its absence.
func signsType(u *uri.URL) bool {
	has := func(name string) bool {
		return slices.ContainsFunc(u.Params(), func(p uri.Param) bool { return p.Name == name })
	}
	return has("Signature") && has("Expires")
}
