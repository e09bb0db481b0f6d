package ftp

import (
	"path"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/uri"
)

// target is what a URL asks of a server, by RFC 1738.
type target struct {
	// url has no ";type=".
	url *uri.URL
	// path is as commands send it. It is empty for the login folder.
	path          string
	folder, ascii bool
}

// parseTarget parses an FTP URL.
func parseTarget(u *uri.URL) (target, error) {
	if u.HasQuery() {
		return target{}, fault.Invalid(`an FTP URL has no query; write a "?" in a name as %%3F`)
	}
	t, encoded := target{url: u}, u.Path()
	if i := strings.LastIndexAny(encoded, ";/"); i >= 0 && strings.HasPrefix(strings.ToLower(encoded[i:]), ";type=") {
		switch strings.ToLower(encoded[i+len(";type="):]) {
		case "a":
			t.ascii = true
		case "d":
			t.folder = true
		case "i":
		default:
			return target{}, fault.Invalid(`after ";type=" comes a, i or d; write a ";" in a name as %%3B`)
		}
		encoded = encoded[:i]
		var err error
		if t.url, err = u.Resolve(u.Origin() + encoded); err != nil {
			return target{}, err
		}
	}
	t.path = uri.Unescape(strings.TrimPrefix(encoded, "/"))
	if hasControl(t.path) {
		return target{}, fault.Invalid("an FTP path cannot hold a control character")
	}
	if strings.HasSuffix(t.path, "/") || t.path == "" {
		t.folder = true
	}
	if t.path != "/" {
		t.path = argument(strings.TrimSuffix(t.path, "/"))
	}
	return t, nil
}

// argument puts "./" before a path that servers would misread. They drop a leading
// space, and vsftpd takes "MDTM 20240101000000 name" as an order to set a time.
func argument(path string) string {
	first, _, spaced := strings.Cut(path, " ")
	looksLikeTime := len(first) >= len("20060102") && strings.Trim(first, "0123456789.") == ""
	isMisread := first == "" || looksLikeTime
	if spaced && isMisread {
		return "./" + path
	}
	return path
}

func (t target) name() string { return path.Base(t.path) }

// hasControl reports a control character, which would end a command or, as NUL does on ProFTPD, cut it short.
func hasControl(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == 0x7f })
}
