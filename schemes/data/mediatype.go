package data

import (
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/fetch/fetch/internal/base/quoted"
)

// normaliseMediaType parses and writes a type by the MIME Sniffing standard.
// Unlike package mime, that keeps the parameters' order and drops bad ones.
func normaliseMediaType(text string) string {
	essence, rest, _ := strings.Cut(text, ";")
	essence = strings.ToLower(strings.Trim(essence, " "))
	if kind, subtype, _ := strings.Cut(essence, "/"); !isToken(kind) || !isToken(subtype) {
		return "text/plain;charset=US-ASCII"
	}
	parts, seen := []string{essence}, map[string]bool{}
	for rest != "" {
		var name, value string
		var ok bool
		name, value, rest, ok = cutParameter(strings.TrimLeft(rest, " "))
		if isNewParameter := ok && isToken(name) && !seen[name]; isNewParameter {
			seen[name] = true
			if !isToken(value) {
				value = quoted.String(value)
			}
			parts = append(parts, name+"="+value)
		}
	}
	return strings.Join(parts, ";")
}

func cutParameter(text string) (name, value, rest string, ok bool) {
	end := strings.IndexAny(text, ";=")
	if end < 0 {
		return "", "", "", false
	}
	name, rest = strings.ToLower(text[:end]), text[end+1:]
	if text[end] == ';' {
		return "", "", rest, false
	}
	if !strings.HasPrefix(rest, `"`) {
		value, rest, _ = strings.Cut(rest, ";")
		value = strings.TrimRight(value, " ")
		return name, value, rest, value != ""
	}
	value, rest, _ = quoted.Cut(rest)
	_, rest, _ = strings.Cut(rest, ";")
	return name, value, rest, true
}

func isToken(text string) bool { return httpguts.ValidHeaderFieldName(text) }
