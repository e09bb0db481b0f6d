package uri

import (
	"strings"
)

// escapeSet names the bytes that are percent-encoded in one part of a URL.
type escapeSet uint8

const (
	controlSet escapeSet = 1 << iota
	fragmentSet
	querySet
	specialQuerySet
	pathSet
	userinfoSet
	// segmentSet also has what would split a segment or change its meaning.
	segmentSet
	// componentSet has all but the unreserved characters.
	componentSet
)

// escapeSets gives the sets that each byte is in.
var escapeSets = func() (table [256]escapeSet) {
	const query, path = ` "#<>`, ` "#<>?^{}` + "`"
	for set, members := range map[escapeSet]string{
		fragmentSet:     ` "<>` + "`",
		querySet:        query,
		specialQuerySet: query + "'",
		pathSet:         path,
		userinfoSet:     path + `/:;=@[\]|`,
		segmentSet:      path + `%/;[\]|`,
		componentSet:    path + `/:;=@[\]|$%&+,!'()*`,
	} {
		for _, c := range []byte(members) {
			table[c] |= set
		}
	}
	for c := range table {
		if c < ' ' || c > '~' {
			table[c] = ^escapeSet(0)
		}
	}
	return table
}()

func (o *output) escape(text string, set escapeSet) {
	const hex = "0123456789ABCDEF"
	start := 0
	for i := range len(text) {
		if c := text[i]; escapeSets[c]&set != 0 {
			o.write(text[start:i])
			o.writeByte('%')
			o.writeByte(hex[c>>4])
			o.writeByte(hex[c&15])
			start = i + 1
		}
	}
	o.write(text[start:])
}

func escape(text string, set escapeSet) string {
	out := output{original: text}
	out.escape(text, set)
	return out.String()
}

// Escape percent-encodes every byte but letters, digits and "-._~", so that
// text stands for itself in any part of a URL.
func Escape(text string) string { return escape(text, componentSet) }

// Unescape decodes percent escapes. A "+", and a "%" that starts no escape,
// stand for themselves.
func Unescape(text string) string {
	if !strings.Contains(text, "%") {
		return text
	}
	decoded := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		c, isEscape := escapeAt(text, i)
		if isEscape {
			i += 2
		}
		decoded = append(decoded, c)
	}
	return string(decoded)
}

// escapeAt returns the byte that text has at i, decoded if it is an escape.
func escapeAt(text string, i int) (c byte, isEscape bool) {
	if text[i] == '%' && i+2 < len(text) {
		if high, low := hexValue(text[i+1]), hexValue(text[i+2]); high >= 0 && low >= 0 {
			return byte(high<<4 | low), true
		}
	}
	return text[i], false
}

func hexValue(c byte) int {
	switch {
	case isDigit(c):
		return int(c - '0')
	case 'a' <= c|0x20 && c|0x20 <= 'f':
		return int(c|0x20-'a') + 10
	}
	return -1
}

// output is text under construction. Most URLs are already in their normal
// form, so it copies nothing until it first differs from the original.
type output struct {
	original string
	shared   int    // the length of the text, while it is a prefix of original
	copied   []byte // the text, once it is not
}

func (o *output) len() int32 {
	if o.copied != nil {
		return int32(len(o.copied))
	}
	return int32(o.shared)
}

func (o *output) write(s string) {
	if o.copied == nil {
		if strings.HasPrefix(o.original[o.shared:], s) {
			o.shared += len(s)
			return
		}
		o.detach(len(s))
	}
	o.copied = append(o.copied, s...)
}

func (o *output) writeByte(c byte) {
	if o.copied == nil {
		if o.shared < len(o.original) && o.original[o.shared] == c {
			o.shared++
			return
		}
		o.detach(1)
	}
	o.copied = append(o.copied, c)
}

func (o *output) detach(extra int) {
	o.copied = append(make([]byte, 0, len(o.original)+extra+16), o.original[:o.shared]...)
}

func (o *output) at(i int32) byte {
	if o.copied != nil {
		return o.copied[i]
	}
	return o.original[i]
}

func (o *output) truncate(n int32) {
	if o.copied != nil {
		o.copied = o.copied[:n]
	}
	o.shared = int(n)
}

func (o *output) String() string {
	if o.copied != nil {
		return string(o.copied)
	}
	return o.original[:o.shared]
}
