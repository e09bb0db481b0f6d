package uri

import (
	"strings"
	"unicode/utf8"
)

// resolveKey reads a literal URL. Its path is held encoded, like any other, so
// that only the methods that give the whole URL need to know.
func (p Parser) resolveKey(base *URL, reference string) (*URL, error) {
	if len(reference) > MaxLength {
		return nil, errTooLong
	}
	p.Literal = false
	scheme, rest := cutScheme(strings.TrimLeftFunc(reference, isBlank))
	if scheme == "" {
		return p.resolveRelativeKey(base, reference)
	}
	rest, hasAuthority := strings.CutPrefix(rest, "//")
	authority, key, hasKey := strings.Cut(rest, "/")
	if !hasAuthority || strings.ContainsAny(authority, `?#\`) {
		return nil, invalid("host", "it must have the form "+scheme+"://HOST/KEY")
	}
	root, err := p.Parse(scheme + "://" + authority)
	if err != nil {
		return nil, err
	}
	root.literal = true
	if !hasKey {
		return root, nil
	}
	return root.Join(key), nil
}

func (p Parser) resolveRelativeKey(base *URL, key string) (*URL, error) {
	switch {
	case base == nil || !base.hasHost:
		return nil, invalid("scheme", "it has no scheme, and no base with a host")
	case strings.HasPrefix(key, "//"):
		return p.resolveKey(nil, base.Scheme()+":"+key)
	case strings.HasPrefix(key, "/"):
		return p.resolveKey(nil, base.href[:base.pathStart]+key)
	case key == "":
		return p.resolveKey(nil, base.href[:base.pathStart]+Unescape(base.Path()))
	}
	folder := base.Path()[:max(strings.LastIndexByte(base.Path(), '/'), 0)]
	return p.resolveKey(nil, base.href[:base.pathStart]+Unescape(folder)+"/"+key)
}

// visibleKey decodes all of a path that a terminal would show as it is.
func visibleKey(path string) string {
	var shown strings.Builder
	for key := Unescape(path); key != ""; {
		r, size := utf8.DecodeRuneInString(key)
		if r != utf8.RuneError && isVisible(r) {
			shown.WriteRune(r)
		} else {
			shown.WriteString(Escape(key[:size]))
		}
		key = key[size:]
	}
	return shown.String()
}
