package auth

import (
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/fetch/fetch/internal/base/quoted"
)

// challenge is one way to log in that a server offers.
type challenge struct {
	scheme string
	// params has its names in lower case.
	params map[string]string
}

func (c challenge) is(scheme string) bool { return strings.EqualFold(c.scheme, scheme) }

// maxChallenges is far more than there are schemes.
const maxChallenges = 32

// parseChallenges reads WWW-Authenticate or Proxy-Authenticate fields (RFC 9110,
// section 11). A field may hold several, so a comma ends a parameter or a challenge.
func parseChallenges(fields []string) (all []challenge) {
	for _, rest := range fields {
		for rest != "" && len(all) <= maxChallenges {
			var word string
			word, rest = cutToken(strings.TrimLeft(rest, " \t,"))
			after, isParam := strings.CutPrefix(strings.TrimLeft(rest, " \t"), "=")
			switch {
			case word == "":
				_, rest, _ = strings.Cut(rest, ",")
			case isParam && len(all) > 0:
				all[len(all)-1].params[strings.ToLower(word)], rest = cutValue(strings.TrimLeft(after, " \t"))
			default:
				all = append(all, challenge{scheme: word, params: map[string]string{}})
				rest = skipBlob(rest)
			}
		}
	}
	return all
}

func cutToken(text string) (token, rest string) {
	end := strings.IndexFunc(text, func(r rune) bool { return !httpguts.IsTokenRune(r) })
	if end < 0 {
		return text, ""
	}
	return text[:end], text[end:]
}

// skipBlob drops the base64 that some schemes have in place of parameters.
func skipBlob(text string) string {
	first, rest, _ := strings.Cut(text, ",")
	if strings.Contains(strings.TrimRight(first, "= \t"), "=") {
		return text
	}
	return rest
}

func cutValue(text string) (value, rest string) {
	if !strings.HasPrefix(text, `"`) {
		value, rest, _ = strings.Cut(text, ",")
		return strings.TrimSpace(value), rest
	}
	value, rest, _ = quoted.Cut(text)
	return value, rest
}
