package uri

import "unicode/utf8"

// MarshalText returns [URL.String], secrets included. It fails for a key that is not UTF-8, which JSON would change.
func (u URL) MarshalText() ([]byte, error) {
	text := []byte(u.String())
	if !utf8.Valid(text) {
		return nil, invalid("path", "the key is not UTF-8, so it cannot be stored as text")
	}
	return text, nil
}

// UnmarshalText reads what [URL.MarshalText] gave, so that [URL.String] names the same resource again. The text does not say
// whether its path is a key. It is read as [Parser.Literal] would for s3, gs, az and hf, and for a scheme that this package
// does not know if [Parse] would change it. Any other text is read by Parse.
func (u *URL) UnmarshalText(text []byte) error {
	parsed, err := parseStored(string(text))
	if err == nil {
		*u = *parsed
	}
	return err
}

func parseStored(text string) (*URL, error) {
	parsed, err := Parse(text)
	key, keyErr := Parser{Literal: true}.Parse(text)
	if keyErr != nil {
		return parsed, err
	}
	switch scheme := key.Scheme(); {
	case scheme == "s3", scheme == "gs", scheme == "az", scheme == "hf":
		return key, nil
	case scheme == "file", defaultPort(scheme) != 0, err == nil && parsed.String() == text:
		return parsed, err
	}
	return key, nil
}
