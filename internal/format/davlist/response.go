package davlist

import (
	"cmp"
	"io/fs"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/fetch/fetch/schemes"
)

// response has either a status of its own, or properties grouped by theirs.
type response struct {
	Hrefs  []string `xml:"DAV: href"`
	Status string   `xml:"DAV: status"`
	Groups []struct {
		Status     string     `xml:"DAV: status"`
		Properties properties `xml:"DAV: prop"`
	} `xml:"DAV: propstat"`
}

type properties struct {
	Type *struct {
		Collection *struct{} `xml:"DAV: collection"`
	} `xml:"DAV: resourcetype"`
	Length    string `xml:"DAV: getcontentlength"`
	Modified  string `xml:"DAV: getlastmodified"`
	ETag      string `xml:"DAV: getetag"`
	MediaType string `xml:"DAV: getcontenttype"`
}

// statusCode reads a line such as "HTTP/1.1 200 OK", and is 0 for any other.
func statusCode(line string) int {
	words := strings.Fields(line)
	if len(words) < 2 {
		return 0
	}
	code, _ := strconv.Atoi(words[1])
	return code
}

func (r response) hasFailed() bool { return r.Status != "" && statusCode(r.Status)/100 != 2 }

// found merges the properties that the server has.
func (r response) found() (all properties) {
	for _, group := range r.Groups {
		if statusCode(group.Status) != http.StatusOK {
			continue
		}
		some := group.Properties
		all.Type = cmp.Or(all.Type, some.Type)
		all.Length = cmp.Or(all.Length, strings.TrimSpace(some.Length))
		all.Modified = cmp.Or(all.Modified, strings.TrimSpace(some.Modified))
		all.ETag = cmp.Or(all.ETag, strings.TrimSpace(some.ETag))
		all.MediaType = cmp.Or(all.MediaType, strings.TrimSpace(some.MediaType))
	}
	return all
}

// isFolder reports whether the resource is a collection. It goes by the href's slash only if the server gave no type.
func (p properties) isFolder(hasSlash bool) bool {
	if p.Type == nil {
		return hasSlash
	}
	return p.Type.Collection != nil
}

func (r response) describe(hasSlash bool) schemes.Info {
	found := r.found()
	info := schemes.Info{Size: -1, ModTime: parseTime(found.Modified)}
	if found.isFolder(hasSlash) {
		info.Mode = fs.ModeDir
		return info
	}
	size, err := strconv.ParseUint(found.Length, 10, 63)
	if err == nil {
		info.Size = int64(size)
	}
	info.MediaType = found.MediaType
	info.Version = strongTag(found.ETag)
	// With no type, it may yet prove to be a folder.
	info.Approximate = found.Type == nil && info.Size < 0
	return info
}

// parseTime is zero for a time that it cannot read. Not every server writes HTTP's form.
func parseTime(text string) time.Time {
	for _, layout := range []string{"Mon, 2 Jan 2006 15:04:05 GMT", "Mon, 2 Jan 2006 15:04:05 UTC", time.RFC1123Z, time.RFC3339} {
		parsed, err := time.Parse(layout, text)
		if err == nil {
			return parsed.UTC().Truncate(time.Second)
		}
	}
	return time.Time{}
}

// strongTag returns the ETag as a header would have it, or "" if it is weak or empty.
func strongTag(tag string) string {
	bare := strings.Trim(tag, `"`)
	if bare == "" || strings.HasPrefix(strings.ToUpper(tag), "W/") {
		return ""
	}
	return `"` + bare + `"`
}
