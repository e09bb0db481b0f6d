package checksum

import (
	"strings"
	"unicode"

	"github.com/fetch/fetch/internal/format/textfile"
)

// This file reads the layouts that have a whole entry on each line.

// parseLine reads the GNU, BSD and OpenSSL layouts, and a row of PowerShell's table or CSV.
func parseLine(line string) (name string, sum Sum) {
	line, escaped := strings.CutPrefix(line, `\`)
	name, sum = splitLine(line)
	if escaped {
		return strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\r`, "\r").Replace(name), sum
	}
	return withSlashes(name), sum
}

func splitLine(line string) (name string, sum Sum) {
	if strings.HasPrefix(line, `"`) {
		line = strings.NewReplacer(`","`, " ", `";"`, " ", `"`, "").Replace(line)
	}
	first, rest := cutWord(line)
	if sum, err := Parse(first); err == nil {
		return strings.TrimPrefix(rest, "*"), sum
	}
	second, name := cutWord(rest)
	if sum, err := fromHex(first, second); err == nil {
		return name, sum
	}
	algorithm, rest, _ := strings.Cut(line, "(")
	if end := strings.LastIndex(rest, ")"); end >= 0 {
		sum, _ = fromHex(algorithm, strings.TrimLeft(rest[end+1:], " \t="))
		return rest[:end], sum
	}
	return "", Sum{}
}

// parseNameFirst reads "name  HEX", also with punctuation or the algorithm between them.
func parseNameFirst(line string) (name string, sum Sum) {
	rest, digits := cutLastField(line)
	name, algorithm := cutLastField(rest)
	switch {
	case rest == "" || !isHex(digits):
		return "", Sum{}
	case named(algorithm) != 0:
		sum, _ = fromHex(algorithm, digits)
		return withSlashes(name), sum
	case strings.HasSuffix(rest, ")") && strings.Contains(line[len(rest):], "="):
		return "", Sum{} // the BSD layout, with an algorithm that we lack
	}
	sum, _ = Parse(digits)
	return withSlashes(rest), sum
}

func cutWord(text string) (word, rest string) {
	if i := strings.IndexFunc(text, unicode.IsSpace); i >= 0 {
		return text[:i], textfile.Trim(text[i:])
	}
	return text, ""
}

func cutLastField(text string) (rest, field string) {
	separates := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(":=,;", r) }
	rest = strings.TrimRightFunc(text, func(r rune) bool { return !separates(r) })
	return strings.TrimRightFunc(rest, separates), text[len(rest):]
}

// isHex reports that text has nothing but hex digits and spaces.
func isHex(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return !unicode.Is(unicode.ASCII_Hex_Digit, r) && !unicode.IsSpace(r) })
}

func withSlashes(name string) string { return strings.ReplaceAll(name, `\`, "/") }
