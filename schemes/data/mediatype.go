package data

import (
	"strings"

	"golang.org/x/net/http/httpguts"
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
				value = `"` + strings.ReplaceAll(strings.ReplaceAll(value, `\`, `\\`), `"`, `\"`) + `"`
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
	var quoted []byte
	i := 1
	for ; i < len(rest) && rest[i] != '"'; i++ {
		if rest[i] == '\\' && i+1 < len(rest) {
			i++
		}
		quoted = append(quoted, rest[i])
	}
	_, rest, _ = strings.Cut(rest[i:], ";")
	return name, string(quoted), rest, true
}

func isToken(text string) bool { return httpguts.ValidHeaderFieldName(text) }
