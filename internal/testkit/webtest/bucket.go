package webtest

import (
	"encoding/xml"
	"fmt"
	"html"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/testkit/testfile"
)

// Bucket is a public bucket that lists two names on a page, as S3 does or, if asked so, as Azure does.
type Bucket struct {
	// Path is empty where the host stands for the bucket, and otherwise such as "/name".
	Path string
	Keys map[string]string
}

const bucketPage = 2

func (b Bucket) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Amz-Request-Id", "1")
	w.Header().Set("Content-Type", "application/xml")
	path := r.URL.Path
	if strings.Contains(r.URL.EscapedPath(), "+") {
		path = strings.ReplaceAll(path, "+", " ")
	}
	rest, isInside := strings.CutPrefix(path, b.Path)
	key := strings.TrimPrefix(rest, "/")
	content, exists := b.Keys[key]
	switch {
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.WriteHeader(http.StatusMethodNotAllowed)
	case !isInside:
		fmt.Fprint(w, xml.Header+"<ListAllMyBucketsResult/>")
	case key == "":
		b.list(w, r)
	case exists:
		Content([]byte(content), fmt.Sprintf(`"%x"`, content+"."))(w, r)
	default:
		w.WriteHeader(http.StatusNotFound)
		fmt.Fprint(w, "<Error><Code>NoSuchKey</Code></Error>")
	}
}

// names returns the keys and common prefixes that r asks for, and the marker of the next page.
func (b Bucket) names(r *http.Request) (names []string, next string) {
	prefix := r.FormValue("prefix")
	for _, key := range slices.Sorted(maps.Keys(b.Keys)) {
		rest, matches := strings.CutPrefix(key, prefix)
		name, _, isDeeper := strings.Cut(rest, "/")
		if isDeeper && r.FormValue("delimiter") == "/" {
			key = prefix + name + "/"
		}
		if matches && key > r.FormValue("marker") && !slices.Contains(names, key) {
			names = append(names, key)
		}
	}
	if len(names) <= bucketPage {
		return names, ""
	}
	return names[:bucketPage], names[bucketPage-1]
}

func (b Bucket) list(w http.ResponseWriter, r *http.Request) {
	page := `<ListBucketResult><IsTruncated>%[3]t</IsTruncated><NextMarker>%[2]s</NextMarker>%[1]s</ListBucketResult>`
	file := `<Contents><Key>%s</Key><Size>%d</Size><ETag>"%x"</ETag><LastModified>%s</LastModified></Contents>`
	folder := `<CommonPrefixes><Prefix>%s</Prefix></CommonPrefixes>`
	modified := testfile.Old.UTC().Format("2006-01-02T15:04:05") + ".123Z"
	if r.FormValue("comp") == "list" {
		page = `<EnumerationResults More="%[3]t"><Blobs>%[1]s</Blobs><NextMarker>%[2]s</NextMarker></EnumerationResults>`
		file = `<Blob><Name>%s</Name><Properties><Content-Length>%d</Content-Length><Etag>%x</Etag><Last-Modified>%s</Last-Modified></Properties></Blob>`
		folder = `<BlobPrefix><Name>%s</Name></BlobPrefix>`
		modified = testfile.Old.UTC().Format(http.TimeFormat)
	}
	names, next := b.names(r)
	var rows strings.Builder
	for _, name := range names {
		content, isKey := b.Keys[name]
		if isKey {
			fmt.Fprintf(&rows, file, html.EscapeString(name), len(content), content+".", modified)
		} else {
			fmt.Fprintf(&rows, folder, html.EscapeString(name))
		}
	}
	fmt.Fprintf(w, xml.Header+page, rows.String(), html.EscapeString(next), next != "")
}
