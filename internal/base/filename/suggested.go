package filename

import (
	"cmp"
	"strings"

	"github.com/fetch/fetch/uri"
)

// FromDisposition returns the base name that a Content-Disposition value
// suggests, or nothing. It accepts what browsers do and package mime does not:
// no type, unquoted spaces and an unclosed quote.
func FromDisposition(header string) string {
	var plain, extended string
	for header != "" {
		var name, value string
		name, value, header = cutParameter(header)
		switch {
		case name == "filename" && plain == "":
			plain = value
		case name == "filename*" && extended == "":
			extended = decodeExtended(value)
		}
	}
	if extended != "" {
		plain = extended
	}
	return strings.TrimSpace(plain[strings.LastIndexAny(plain, `/\`)+1:])
}

func cutParameter(text string) (name, value, rest string) {
	end := strings.IndexAny(text, ";=")
	if end < 0 {
		return "", "", ""
	}
	if text[end] == ';' {
		return "", "", text[end+1:]
	}
	name, text = strings.ToLower(strings.TrimSpace(text[:end])), strings.TrimSpace(text[end+1:])
	if !strings.HasPrefix(text, `"`) {
		value, rest, _ = strings.Cut(text, ";")
		return name, value, rest
	}
	var quoted []byte
	i := 1
	for ; i < len(text) && text[i] != '"'; i++ {
		// A backslash before any other character is a Windows server's separator.
		if strings.HasPrefix(text[i:], `\"`) || strings.HasPrefix(text[i:], `\\`) {
			i++
		}
		quoted = append(quoted, text[i])
	}
	_, rest, _ = strings.Cut(text[i:], ";")
	return name, string(quoted), rest
}

// decodeExtended reads RFC 8187's charset'language'value.
func decodeExtended(value string) string {
	parts := strings.SplitN(value, "'", 3)
	var charset uri.Charset
	if len(parts) != 3 || charset.UnmarshalText([]byte(parts[0])) != nil {
		return ""
	}
	return charset.Decode(uri.Unescape(parts[2]))
}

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
