package uri

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// storeSchemes are those whose paths are always keys.
var storeSchemes = []string{"s3", "gs", "az", "hf"}

// MarshalText returns [URL.String], secrets included. For a literal URL of a scheme other than s3, gs, az and hf, the scheme is in
// upper case: that names the same resource, and tells [URL.UnmarshalText] to read a key. It fails for a key that is not UTF-8, which JSON would change.
func (u URL) MarshalText() ([]byte, error) {
	text := u.String()
	if !utf8.ValidString(text) {
		return nil, invalid("path", "the key is not UTF-8, so it cannot be stored as text")
	}
	if u.literal && !slices.Contains(storeSchemes, u.Scheme()) {
		text = strings.ToUpper(u.Scheme()) + text[u.schemeEnd:]
	}
	return []byte(text), nil
}

// UnmarshalText reads what [URL.MarshalText] gave. It reads the text as [Parser.Literal] does for s3, gs, az and hf, and for a scheme
// in upper case that this package does not know. It reads any other as [Parse] does. Empty text gives the zero value.
func (u *URL) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		*u = URL{}
		return nil
	}
	parsed, err := Parser{Literal: namesKey(string(text))}.Parse(string(text))
	if err == nil {
		*u = *parsed
	}
	return err
}

func namesKey(text string) bool {
	written, rest := cutScheme(text)
	scheme := strings.ToLower(written)
	isUnknown := defaultPort(scheme) == 0 && scheme != "file"
	return strings.HasPrefix(rest, "//") && (slices.Contains(storeSchemes, scheme) || isUnknown && written == strings.ToUpper(written))
}
