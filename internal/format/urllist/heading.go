package urllist

import (
	"regexp"
	"strings"
	"sync"
	"unicode"
)

// This file says what a single heading means.

// The parts of headings, as [plainHeading] gives them.
const (
	algorithmWords = `md5|sha512(?:224|256)|sha[23]?(?:224|256|384|512)|sha1|blake2b(?:256|384|512)?|blake2s(?:256)?`
	checksumWords  = algorithmWords + `|sha|checksums?|hash(?:es)?|digests?|integrity`
	// otherAlgorithmWords name checksums that cannot be verified, or do not say which of a family is meant.
	otherAlgorithmWords = `blake3|crc|adler|xxh|ripemd|whirlpool|md4|(?:blake2?|sha3)(?:sum|hash|$)`
	urlWords            = `urls?|uris?|links?|hrefs?|ftp|https?`
	unitWords           = `[kmgt]i?b`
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
	// isNoChecksum matches a heading's word that makes it an identifier, or a remark about a checksum.
	isNoChecksum                         *regexp.Regexp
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
	const neutral = `(?:` + neutralWords + `)*`
	return &vocabulary{
		url:  newRole("url", `(download|file|data)?(url|uri|link|href)s?`, `.{2,}(url|link)|download`),
		name: newRole("name", `(file|local|output|relative)?(name|path)|out|output|saveas`, `file`),
		size: newRole("size", `(file)?(size|bytes|size(in)?bytes)|contentlength`,
			neutral+`((size|length)(in)?(bytes|b)|size|n?bytes|numbytes)`, neutral+`(size(in)?)?(`+unitWords+`)`, looseSizeHeading),
		checksum:       newRole("checksum", `(file)?sum|`+neutral+`((`+checksumWords+`)`+neutral+`)+`),
		isURL:          whole(`.+(` + urlWords + `|path)`),
		isSize:         whole(`.+(size|bytes)((in)?(` + unitWords + `))?`),
		isChecksum:     regexp.MustCompile(algorithmWords + `|checksum|hash|digest|sha$`),
		isNoChecksum:   whole(`(?i)id|uuid|guid|git|commit|revision|rev|type|algo|algorithm|method|status|date|url|link`),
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

// isNoChecksum reports a heading such as commit_sha or checksum_type.
func isNoChecksum(heading string) bool {
	for _, word := range known().word.FindAllString(heading, -1) {
		if known().isNoChecksum.MatchString(word) {
			return true
		}
	}
	return false
}

// unitOf returns the unit in a heading such as "Size (MB)", or nothing.
func unitOf(heading string) string {
	if match := known().unit.FindStringSubmatch(plainHeading(heading)); match != nil {
		return strings.Replace(strings.ToUpper(match[1]), "I", "i", 1)
	}
	return ""
}
