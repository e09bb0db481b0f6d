package checksum

import (
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/fetch/fetch/internal/base/lazyregexp"
	"github.com/fetch/fetch/internal/format/textfile"
)

// This file reads the layouts that have a whole entry on each line.

// splitLine reads the GNU, BSD and OpenSSL layouts, and a row of PowerShell's table or CSV.
// The line must still have its trailing spaces, which may be the name's.
func splitLine(line string) (f fields, ok bool) {
	line, isEscaped := strings.CutPrefix(line, `\`)
	f, ok = splitRaw(line)
	if isEscaped {
		f.name = nameEscapes().Replace(f.name)
	} else {
		f.name = withSlashes(f.name)
	}
	return f, ok
}

var nameEscapes = sync.OnceValue(func() *strings.Replacer { return strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\r`, "\r") })

// splitRaw is splitLine for a name that has no escapes, and whose backslashes are its own.
func splitRaw(line string) (f fields, ok bool) {
	if strings.HasPrefix(line, `"`) {
		line = strings.NewReplacer(`","`, " ", `";"`, " ", `"`, "").Replace(textfile.Trim(line))
	}
	first, rest := cutWord(line)
	if f, ok = splitDigest(first); ok {
		f.name = gnuName(line[len(first):])
		return f, true
	}
	if second, name := cutWord(rest); isDigest(second) && isAlgorithm(first) {
		return fields{name: name, algorithm: first, digits: second}, true
	}
	return splitTagged(textfile.Trim(line))
}

// gnuName returns the name in what follows a digest. sha256sum writes a space,
// then a space or a star, and then the name as it is.
func gnuName(rest string) string {
	hasMark := strings.HasPrefix(rest, "  ") || strings.HasPrefix(rest, " *")
	if hasMark && len(rest) > 2 {
		return rest[2:]
	}
	return Unpadded(rest)
}

// splitTagged reads "ALGO (name) = HEX".
func splitTagged(line string) (f fields, ok bool) {
	algorithm, rest, _ := strings.Cut(line, "(")
	end := strings.LastIndex(rest, ")")
	if end < 0 {
		return f, false
	}
	tail := strings.TrimLeft(rest[end+1:], " \t")
	f = fields{name: rest[:end], algorithm: strings.TrimSpace(algorithm), digits: strings.TrimLeft(tail, " \t=")}
	if f.name == "stdin" && f.algorithm == algorithm { // as OpenSSL writes it, with no space
		f.name = ""
	}
	if isAlgorithm(f.algorithm) {
		return f, strings.HasPrefix(tail, "=") || isDigest(f.digits)
	}
	isWord := !strings.ContainsFunc(f.algorithm, unicode.IsSpace)
	return f, isWord && strings.HasPrefix(tail, "=") && f.digits != "" && isHex(f.digits)
}

// splitDigest reads bare hex of a usual length, ALGO:HEX, or SRI's ALGO-BASE64.
func splitDigest(word string) (f fields, ok bool) {
	if defaultForDigits(len(word)) != 0 && isHex(word) {
		return fields{digits: word}, true
	}
	if i := strings.IndexAny(word, ":="); i >= 0 && isAlgorithm(word[:i]) {
		return fields{algorithm: word[:i], digits: word[i+1:]}, isDigest(word[i+1:])
	}
	if algorithm, encoded, found := strings.Cut(word, "-"); found && named(algorithm) != 0 {
		_, err := Parse(word)
		return fields{algorithm: algorithm, digits: encoded}, err == nil
	}
	return f, false
}

// splitDamaged reads a GNU line whose digest is slightly wrong, so that only the file that it names fails.
func splitDamaged(line string) (f fields, ok bool) {
	const minDigits = 24
	first, rest := cutWord(line)
	isNear := len(first) >= minDigits && len(strings.TrimFunc(first, isHexDigit)) <= 1
	return fields{name: withSlashes(gnuName(line[len(first):])), digits: first}, isNear && rest != ""
}

// splitNameFirst reads "name  HEX", also with punctuation or the algorithm between
// them. In a registry of pooch's, the name may be quoted and a URL may follow.
func splitNameFirst(line string) (f fields, ok bool) {
	i := strings.LastIndexFunc(line, unicode.IsSpace)
	if endsInURL := i >= 0 && strings.Contains(line[i:], ":") && registryURL().MatchString(line[i+1:]); endsInURL {
		line, f.url = textfile.Trim(line[:i]), line[i+1:]
	}
	f.name, f.digits = cutLastField(line)
	if f.name == "" || !isDigest(f.digits) {
		return f, false
	}
	if name, algorithm := cutLastField(f.name); isAlgorithm(algorithm) {
		f.name, f.algorithm = name, algorithm
	}
	f.name = withSlashes(unquote(f.name))
	return f, true
}

var registryURL = lazyregexp.New(`^([[:alpha:]][[:alnum:]+.-]*://|doi:)`)

func unquote(name string) string {
	last := len(name) - 1
	if isQuoted := last > 0 && name[0] == name[last] && strings.ContainsAny(name[:1], `"'`); isQuoted {
		return name[1:last]
	}
	return name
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

// isDigest reports a word of hex digits that is too long for a number or a date.
func isDigest(word string) bool {
	const minDigits = 16
	return len(word) >= minDigits && isHex(word)
}

// isHex reports that text has nothing but hex digits and spaces.
func isHex(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return !isHexDigit(r) && !unicode.IsSpace(r) })
}

func isHexDigit(r rune) bool {
	return '0' <= r && r <= '9' || 'a' <= r && r <= 'f' || 'A' <= r && r <= 'F'
}

func withSlashes(name string) string { return strings.ReplaceAll(name, `\`, "/") }

// framing recognises the lines that signing and hashing tools write around the entries.
type framing uint8

const (
	inText framing = iota
	// inHeader is after the first line of a clear-signed text.
	inHeader
	inSignature
	// afterComment is after the comment of signify or minisign, where one line of signature follows.
	afterComment
)

var (
	armourHeader = lazyregexp.New(`^(Hash|Version|Comment|Charset|MessageID|NotDashEscaped):`)
	base64Line   = lazyregexp.New(`^[[:alnum:]+/=]+$`)
	// toolLine matches certutil's last line, and the head of PowerShell's table or CSV.
	toolLine = lazyregexp.New(`^(CertUtil:\s+-hashfile\b.*|[-=\s]+|"?Algorithm\W+Hash\W+Path"?)$`)
)

// skips reports whether the next line that is not blank belongs to the framing. Even
// within a signature other lines do not, so that a lost end hides no entry.
func (f *framing) skips(line string) bool {
	switch {
	case line == "-----BEGIN PGP SIGNED MESSAGE-----":
		*f = inHeader
	case strings.HasPrefix(line, "-----BEGIN ") && strings.HasSuffix(line, "-----"):
		*f = inSignature
	case strings.HasPrefix(line, "-----END ") && strings.HasSuffix(line, "-----"):
		*f = inText
	case strings.HasPrefix(line, "untrusted comment: "), strings.HasPrefix(line, "trusted comment: "):
		*f = afterComment
	case *f == inText:
		return strings.ContainsAny(line[:1], `C-="A`) && toolLine().MatchString(line) && !strings.Contains(line, "FAILED")
	case *f == afterComment:
		*f = inText
		return base64Line().MatchString(line)
	case armourHeader().MatchString(line), *f == inSignature && base64Line().MatchString(line):
	default:
		*f = inText
		return f.skips(line)
	}
	return true
}

// The rest of this file reads a line such as "# BLAKE2B HASH" or "SHA3-256:", which says what the digests below it are.

// wordsOf returns a line's words in lower case and without punctuation, or none if it is too long for a heading.
func wordsOf(line string) (words []string) {
	const maxHeading = 200
	if len(line) > maxHeading {
		return nil
	}
	for word := range strings.FieldsSeq(strings.ToLower(line)) {
		if word = strings.TrimFunc(word, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }); word != "" {
			words = append(words, word)
		}
	}
	return words
}

// headingIn returns the algorithm that a heading's words choose for the lines below,
// if any. mentions says that they name some algorithm, which ends the section above.
func headingIn(words []string) (algorithm string, mentions bool) {
	for i, word := range words {
		name := strings.TrimSuffix(strings.TrimSuffix(word, "sums"), "sum")
		if !isAlgorithm(name) {
			continue
		}
		if mentions {
			return "", true
		}
		mentions = true
		isTool, neighbours := name != word, words[max(i-1, 0):min(i+2, len(words))]
		if isHeading := len(words) == 1 || isTool || slices.ContainsFunc(neighbours, meansChecksum); isHeading {
			algorithm = name
		}
	}
	return algorithm, mentions
}

func meansChecksum(word string) bool {
	return slices.Contains([]string{"hash", "hashes", "checksum", "checksums", "sum", "sums", "digest", "digests", "algorithm"}, word)
}

// algorithmInName returns the algorithm in a file name such as "b2sums.txt" or "a.iso.sha3", or nothing.
func algorithmInName(name string) string {
	name = strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(name), ".asc"), ".txt")
	algorithm, _ := headingIn([]string{name[strings.LastIndexByte(name, '.')+1:]})
	return algorithm
}
