package az

import (
	"net/http"
	"slices"
	"strings"

	"github.com/fetch/fetch/uri"
)

// blobAt returns the az URL for where a request was redirected, if that is a blob of the account, and
// otherwise location. As an http URL it would lose the credentials, or show a SAS that was echoed.
func (h *handler) blobAt(location *uri.URL, sent *http.Request, scheme string) *uri.URL {
	root := h.endpoint.Join("")
	path, isBelow := strings.CutPrefix(location.Path(), root.Path())
	container, key, _ := strings.Cut(path, "/")
	isNew := func(p uri.Param) bool { return sent.URL.Query().Get(p.Name) != p.Value }
	isOwnBlob := location.Origin() == root.Origin() && isBelow && key != "" && !slices.ContainsFunc(location.Params(), isNew)
	if !isOwnBlob {
		return location
	}
	blob, err := blobURL(scheme, container, uri.Unescape(key))
	if err != nil || blob.Host() != container {
		return location
	}
	return blob
}
