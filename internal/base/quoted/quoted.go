// Package quoted reads and writes text in double quotes, in which a backslash
// escapes the next byte, as in the headers of HTTP and mail.
package quoted

import "strings"

// String returns text in quotes.
func String(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"`
}

// Cut reads the value at the start of text, whose first byte is the opening quote.
// If no quote closes it, the value runs to the end.
func Cut(text string) (value, rest string, closed bool) {
	var unquoted strings.Builder
	for i := 1; i < len(text); i++ {
		if text[i] == '"' {
			return unquoted.String(), text[i+1:], true
		}
		if text[i] == '\\' && i+1 < len(text) {
			i++
		}
		unquoted.WriteByte(text[i])
	}
	return unquoted.String(), "", false
}
