package mem

import (
	"crypto/sha256"
	"encoding/hex"
	"mime"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/fetch/fetch/schemes"
)

// object is one version of what a key holds. It never changes once it is
// stored, so readers need no lock, and copies share its bytes.
type object struct {
	data []byte
	sum  [sha256.Size]byte
	// header has the fields that the upload gave it.
	header  http.Header
	version string
	modTime time.Time
}

// listed describes o as an entry of a listing, which on S3 has no media type and no metadata.
func (o *object) listed() schemes.Info {
	return schemes.Info{
		Size: int64(len(o.data)), ModTime: o.modTime, Version: o.version, Digest: "sha256:" + hex.EncodeToString(o.sum[:]), Ranges: true,
	}
}

// describe returns all that is known of o, in maps that the caller may change.
func (o *object) describe() schemes.Info {
	info := o.listed()
	info.Header, info.Metadata = o.header.Clone(), map[string]string{}
	info.Header.Set("Accept-Ranges", "bytes")
	info.Header.Set("Content-Length", strconv.Itoa(len(o.data)))
	info.Header.Set("Etag", `"`+o.version+`"`)
	info.Header.Set("Last-Modified", o.modTime.Format(http.TimeFormat))
	for field, values := range o.header {
		if key, isMetadata := strings.CutPrefix(field, metadataPrefix); isMetadata {
			info.Metadata[strings.ToLower(key)] = strings.Join(values, ",")
		}
	}
	info.MediaType, info.KeptTime = o.header.Get("Content-Type"), parseTime(info.Metadata[timeKey])
	info.Name = fileName(o.header.Get("Content-Disposition"))
	return info
}

// parseTime reads the value of [timeKey], in seconds or as RFC 3339 has it. It is zero for any other text.
func parseTime(value string) time.Time {
	whole, _, _ := strings.Cut(value, ".")
	if seconds, err := strconv.ParseInt(whole, 10, 64); err == nil {
		return time.Unix(seconds, 0).UTC()
	}
	kept, _ := time.Parse(time.RFC3339, value)
	return kept.UTC()
}

// fileName returns the name in a Content-Disposition without any folders, or "".
func fileName(disposition string) string {
	_, params, _ := mime.ParseMediaType(disposition) // a malformed one names no file
	path := params["filename"]
	return strings.TrimSpace(path[strings.LastIndexAny(path, `/\`)+1:])
}
