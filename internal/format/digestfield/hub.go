package digestfield

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/fetch/fetch/internal/base/digest"
)

// Linked returns the digest that a model hub states for the file to which it redirects.
func Linked(header http.Header) digest.Digest { return fromHubTag(header, "X-Linked-Etag") }

// OfHubFile returns the id of a file that a hub, or a mirror of one, sends itself.
func OfHubFile(header http.Header) digest.Digest {
	// Without a commit, the tag may be one that a mirror passes on from the CDN.
	if header.Get("X-Repo-Commit") == "" {
		return Linked(header)
	}
	return cmp.Or(Linked(header), fromHubTag(header, "Etag"))
}

// fromHubTag reads a field that holds the hub's id of a file.
func fromHubTag(header http.Header, field string) digest.Digest {
	id := strings.Trim(strings.TrimPrefix(header.Get(field), "W/"), `"`)
	// An id in the hub's own storage looks like a SHA-256, and is none.
	if id == header.Get("X-Xet-Hash") {
		return ""
	}
	return FromHubID(id)
}

// FromHubID reads the SHA-256 of a large file, or the git id of a small one.
func FromHubID(id string) digest.Digest {
	large, _ := digest.Parse("sha256:" + id) // each is empty for an id of another form
	small, _ := digest.Parse(digest.GitBlob + ":" + id)
	return cmp.Or(large, small)
}
