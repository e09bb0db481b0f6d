package urllist

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/fetch/fetch/internal/format/checksum"
)

// This file says what a single heading means.

// The parts of headings, as [plainHeading] gives them.
const (
	urlWords  = `urls?|uris?|links?|hrefs?|ftp|https?`
	unitWords = `[kmgt]i?b|(?:kilo|mega|giga|[kmg])bytes`
	// neutralWords do not change which file a column is about.
	neutralWords = `file|expected|archive|content|data|download|object|value|hex|base64|sum|x`
)

// role is what a column may be for. Of its patterns, the first that matches any heading wins.
type role struct {
	name     string
	patterns []*regexp.Regexp
}

type vocabulary struct {
	url, name, size, checksum role
	// isSize and isChecksum match a column that may be about any file, and isURL one that may name a file.
	isURL, isSize, isChecksum *regexp.Regexp
	// isIdentifier and isRemark match a word of a heading such as commit_sha, or checksum_type.
	isIdentifier, isRemark               *regexp.Regexp
	roleWords, algorithm, otherAlgorithm *regexp.Regexp
	unit, word                           *regexp.Regexp
}

var known = sync.OnceValue(func() *vocabulary {
	whole := func(pattern string) *regexp.Regexp { return regexp.MustCompile("^(?:" + pattern + ")$") }
	newRole := func(name string, patterns ...string) role {
		r := role{name: name}
		for _, pattern := range patterns {
			r.patterns = append(r.patterns, whole(pattern))
		}
		return r
	}
	algorithmWords, unsupportedWords := checksum.NamePatterns()
	checksumWords := algorithmWords + `|sha|checksums?|hash(?:es)?|digests?|integrity`
	// A family's name alone does not say which of its algorithms is meant.
	otherAlgorithmWords := unsupportedWords + `|(?:blake2?|sha3)(?:sum|hash|$)`
	const neutral = `(?:` + neutralWords + `)*`
	return &vocabulary{
		url:  newRole("url", `(download|file|data)?(url|uri|link|href)s?`, `.{2,}(url|link)|download`),
		name: newRole("name", `(file|local|output|relative)?(name|path)|out|output|saveas`, `file`),
		size: newRole("size", `(total|compressed)?`+neutral+`((size|length)(in)?(bytes|b)|(byte)?size|(n|num)?bytes)|(file|content)length`,
			neutral+`(size(in)?)?(`+unitWords+`)`, looseSizeHeading),
		checksum:       newRole("checksum", `(file)?sum|`+neutral+`((`+checksumWords+`)`+neutral+`)+`),
		isURL:          whole(`.+(` + urlWords + `)`),
		isSize:         whole(`.+(size|bytes)((in)?(` + unitWords + `))?`),
		isChecksum:     regexp.MustCompile(algorithmWords + `|checksum|hash|digest|sha$`),
		isIdentifier:   whole(`(?i)id|uuid|guid|commit|revision|rev|git`),
		isRemark:       whole(`(?i)type|algo|algorithm|method|status|date|url|link|lfs`),
		roleWords:      regexp.MustCompile(`(` + checksumWords + `|` + urlWords + `|sum|path|size|bytes|in|` + unitWords + `)+$|^(` + checksumWords + `|` + urlWords + `|size)`),
		algorithm:      regexp.MustCompile(algorithmWords),
		otherAlgorithm: regexp.MustCompile(otherAlgorithmWords),
		unit:           regexp.MustCompile(`(?:^|size|in)(` + unitWords + `)$`),
		word:           regexp.MustCompile(`\p{Lu}+\p{Ll}*|\p{Ll}+`),
	}
})

// looseSizeHeading may as well be a duration or a count, so only its values that are sizes count.
const looseSizeHeading = "length"

// notation is what a heading says about how its column's values are written.
type notation struct {
	// algorithm is that of checksums, and unit that of sizes. Either may be empty.
	algorithm, unit               string
	isOtherAlgorithm, isLooseSize bool
}

func notationOf(heading string) notation {
	return notation{algorithmOf(heading), unitOf(heading), namesOtherAlgorithm(heading), plainHeading(heading) == looseSizeHeading}
}

// plainHeading returns a heading's letters and digits, in lower case.
func plainHeading(heading string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, heading)
}

// subjectOf returns what a column is about, as "fastq" for fastq_ftp, fastq_md5 and fastq_bytes.
func subjectOf(heading string) string {
	return known().roleWords.ReplaceAllString(plainHeading(heading), "")
}

// algorithmOf returns the one that a checksum's heading names, or nothing.
func algorithmOf(heading string) string {
	name := known().algorithm.FindString(plainHeading(heading))
	if size, ok := strings.CutPrefix(name, "sha2"); ok && len(size) == len("256") { // from SHA2-256
		return "sha" + size
	}
	return name
}

func namesChecksum(heading string) bool { return known().isChecksum.MatchString(plainHeading(heading)) }

func namesOtherAlgorithm(heading string) bool {
	return known().otherAlgorithm.MatchString(plainHeading(heading))
}

// isIdentifier reports a heading such as id or commit_sha1, whose values may look like checksums.
func isIdentifier(heading string) bool {
	algorithm := algorithmOf(heading)
	return hasWord(heading, known().isIdentifier) && (algorithm == "" || algorithm == "sha1")
}

// mayBeRemark reports a heading such as checksum_type or md5_url, whose values need not be checksums.
func mayBeRemark(heading string) bool { return hasWord(heading, known().isRemark) }

func hasWord(heading string, pattern *regexp.Regexp) bool {
	return slices.ContainsFunc(known().word.FindAllString(heading, -1), pattern.MatchString)
}

// unitOf returns the unit in a heading such as "Size (MB)", or nothing.
func unitOf(heading string) string {
	match := known().unit.FindStringSubmatch(plainHeading(heading))
	if match == nil {
		return ""
	}
	prefix := strings.ToUpper(match[1][:1])
	if strings.HasSuffix(match[1], "ib") {
		return prefix + "iB"
	}
	return prefix + "B"
}
