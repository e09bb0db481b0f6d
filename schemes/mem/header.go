package mem

import (
	"cmp"
	"context"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/fetch/fetch/schemes"
)

// This file chooses the fields of a new object, as the s3 handler and S3 do between them.

const (
	metadataPrefix = "X-Amz-Meta-"
	// timeKey names the metadata that holds a source's time, since an object's own is that of the upload.
	timeKey = "mtime"
	// defaultType is what S3 gives an object that is uploaded with no media type.
	defaultType = "binary/octet-stream"
)

var (
	// properties are the fields that a copy takes from an object in any store.
	properties = []string{"Cache-Control", "Content-Disposition", "Content-Encoding", "Content-Language"}
	// settings and encryption are those that it takes only within one store.
	settings   = []string{"Expires", "X-Amz-Storage-Class", "X-Amz-Website-Redirect-Location"}
	encryption = []string{
		"X-Amz-Server-Side-Encryption", "X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id", "X-Amz-Server-Side-Encryption-Bucket-Key-Enabled",
	}
	// keptFields are all that an object keeps, besides its metadata.
	keptFields = slices.Concat([]string{"Content-Type"}, properties, settings, encryption)
)

// headerFor returns the fields of the object that req makes. One of the caller's wins over the source's.
func (h handler) headerFor(ctx context.Context, req *schemes.UploadRequest) http.Header {
	header := h.inheritedMetadata(ctx, req)
	header.Set("Content-Type", inheritedType(req.Source.MediaType))
	for _, field := range inheritedFields(req) {
		if value := strings.Join(req.Source.Header[field], ", "); value != "" {
			header.Set(field, value)
		}
	}
	for field, values := range req.Header {
		if slices.Contains(keptFields, field) || strings.HasPrefix(field, metadataPrefix) {
			header[field] = slices.Clone(values)
		}
	}
	return header
}

// inheritedFields names the fields to take from the source. A web server's may be guesses, so none is taken from that.
func inheritedFields(req *schemes.UploadRequest) []string {
	from := req.Source.URL
	switch {
	case from == nil || !from.Literal():
		return nil
	case !req.WithinStore:
		return properties
	case req.Header[encryption[0]] != nil:
		return slices.Concat(properties, settings)
	}
	return slices.Concat(properties, settings, encryption)
}

// inheritedType returns as much of a source's media type as is valid, or else the default.
func inheritedType(text string) string {
	bare, _, err := mime.ParseMediaType(text)
	switch {
	case !strings.Contains(bare, "/"):
		return defaultType
	case err != nil || !httpguts.ValidHeaderFieldValue(text):
		return bare
	}
	return text
}

// inheritedMetadata returns fields for the source's metadata and time. What S3 could not hold is left out, with a warning.
func (h handler) inheritedMetadata(ctx context.Context, req *schemes.UploadRequest) http.Header {
	source, header := req.Source, http.Header{}
	for key, value := range source.Metadata {
		if httpguts.ValidHeaderFieldName(key) && httpguts.ValidHeaderFieldValue(value) {
			header.Set(metadataPrefix+key, value)
		} else {
			h.env.Logger.WarnContext(ctx, "the store cannot hold this metadata of the source", "url", req.URL.Redacted(), "name", key)
		}
	}
	_, hasOwnTime := source.Metadata[timeKey]
	isFromOtherScheme := source.URL == nil || source.URL.Scheme() != req.URL.Scheme()
	needsTime := !hasOwnTime || isFromOtherScheme && !source.KeptTime.IsZero()
	// UTC makes a zero time equal to the zero value, whatever its zone was.
	if modTime := cmp.Or(source.KeptTime.UTC(), req.ModTime.UTC(), source.ModTime.UTC()); needsTime && !modTime.IsZero() {
		header.Set(metadataPrefix+timeKey, strconv.FormatInt(modTime.Unix(), 10))
	}
	return header
}
