package uri

import (
	"fmt"
	"io/fs"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// Charset says which bytes stand for a character outside ASCII.
type Charset int

// The charsets. "ü" is %C3%BC in UTF-8, and %FC in the other two.
const (
	UTF8 Charset = iota
	Latin1
	Windows1252
)

// String returns the charset's usual name.
func (c Charset) String() string {
	switch c {
	case Latin1:
		return "latin-1"
	case Windows1252:
		return "windows-1252"
	}
	return "utf-8"
}

// MarshalText returns the charset's usual name.
func (c Charset) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText accepts a charset's common names, in any case.
func (c *Charset) UnmarshalText(text []byte) error {
	switch strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(string(text))) {
	case "utf8":
		*c = UTF8
	case "latin1", "iso88591":
		*c = Latin1
	case "windows1252", "cp1252":
		*c = Windows1252
	default:
		return fmt.Errorf("%w: the charset must be utf-8, latin-1 or windows-1252", fs.ErrInvalid)
	}
	return nil
}

// Decode reads bytes, such as a decoded segment, as text in the charset.
// UTF8 returns them unchanged, valid or not.
func (c Charset) Decode(bytes string) string {
	if c == UTF8 {
		return bytes
	}
	text, _ := c.table().NewDecoder().String(bytes) // every byte decodes
	return text
}

// encode leaves alone any bytes that are not UTF-8: they are already encoded.
func (c Charset) encode(part, text string) (string, error) {
	encoded := make([]byte, 0, len(text))
	for i, r := range text {
		b, ok := c.table().EncodeRune(r)
		if r == utf8.RuneError && !strings.HasPrefix(text[i:], string(r)) {
			b, ok = text[i], true
		}
		if !ok {
			return "", invalid(part, fmt.Sprintf("the %s has %q, which %s lacks; use utf-8, or percent-encode it", part, r, c))
		}
		encoded = append(encoded, b)
	}
	return string(encoded), nil
}

func (c Charset) table() *charmap.Charmap {
	if c == Windows1252 {
		return charmap.Windows1252
	}
	return charmap.ISO8859_1
}
