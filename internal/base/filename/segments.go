package filename

import (
	"cmp"
	"strings"

	"github.com/fetch/fetch/uri"
)

// Segments returns the names along a URL's path. There is at least one.
func Segments(u *uri.URL) []string {
	switch path := u.Path(); {
	case u.Scheme() == "mailto":
		return []string{"message.eml"}
	case u.Scheme() == "data":
		return []string{"data" + dataExtension(path)}
	case strings.HasPrefix(u.Scheme(), "ftp"):
		if i := len(path) - len(";type=i"); i > 0 && strings.EqualFold(path[i:len(path)-1], ";type=") {
			path = path[:i]
		}
		return strings.Split(uri.Unescape(path), "/")
	case u.Scheme() == "sftp" && (path == "/~" || strings.HasPrefix(path, "/~/")):
		return strings.Split(uri.Unescape(strings.TrimPrefix(path[len("/~"):], "/")), "/")
	case u.Opaque() || path == "":
		return strings.Split(uri.Unescape(cmp.Or(path, u.Host())), "/")
	}
	return u.Segments()
}

func dataExtension(path string) string {
	mediaType := strings.ToLower(path[:max(strings.IndexAny(path, ";,+"), 0)])
	switch _, subtype, _ := strings.Cut(mediaType, "/"); {
	case subtype == "", subtype == "plain":
		return ".txt"
	case len(subtype) <= 4 && uri.Escape(subtype) == subtype:
		return "." + subtype
	}
	return ".bin"
}
