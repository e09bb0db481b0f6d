package secret

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/fetch/fetch/uri"
)

// CredentialParams returns the names of u's query parameters that may hold a credential,
// judged by their names or else by their values. It errs on the side of naming one.
func CredentialParams(u *uri.URL) (names []string) {
	for pair := range strings.SplitSeq(u.Query(), "&") {
		name, value, _ := strings.Cut(pair, "=")
		if strings.Trim(value, "=") == "" { // a lone token, perhaps with base64's padding
			name, value = "", name
		}
		name = uri.Unescape(name)
		if mayBeCredential(name, uri.Unescape(value)) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// paramPatterns match a parameter's name, in lower case and without punctuation.
type paramPatterns struct{ credential, selector *regexp.Regexp }

var params = sync.OnceValue(func() paramPatterns {
	return paramPatterns{
		credential: regexp.MustCompile(`token|secret|passw|passphrase|passcode|credential|session|jwt|ticket|bearer|signature|hmac|authori[sz]|authenti|` +
			`(auth|key|keyid|pwd|pass|sig)$|^(pw|sid|otp|sas|appid|phpsessid)$`),
		// These choose a file, often by a hash or another random name.
		selector: regexp.MustCompile(`^(file|doc|document|item|object|asset|dataset|record|version|persistent|res|g|u|uu|gu|o)?ids?$|` +
			`^(v|ver|version|rev|revision|ref|at|commit|tag|branch|generation|sha|sha1|sha256|sha512|checksum|digest|etag|acc|accession|doi)$|(file|name|path)s?$`),
	}
})

func mayBeCredential(name, value string) bool {
	name = strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
	// The value may be another URL, or more parameters after a semicolon.
	if i := strings.IndexAny(value, "?&;"); i >= 0 {
		for _, pair := range strings.FieldsFunc(value[i:], func(r rune) bool { return strings.ContainsRune("?&;", r) }) {
			innerName, innerValue, _ := strings.Cut(pair, "=")
			if mayBeCredential(innerName, innerValue) {
				return true
			}
		}
		value = value[:i]
	}
	switch {
	case value == "":
		return false
	case params().credential.MatchString(name):
		return true
	case strings.Contains(value, "://"):
		inner, err := uri.Parse(value)
		return err == nil && inner.Password() != ""
	}
	return !params().selector.MatchString(name) && looksRandom(value)
}

// looksRandom reports a UUID, or a long run of letters and digits that often changes between
// digits, lower case and capitals. Words, dates and accession numbers change seldom.
func looksRandom(value string) bool {
	const minLength, minChanges = 12, 4
	if isUUID := len(value) == 36 && strings.Count(value, "-") == 4; isUUID {
		value = strings.ReplaceAll(value, "-", "")
	}
	for _, run := range strings.FieldsFunc(value, func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		changes := 0
		for i := 1; i < len(run); i++ {
			before, r := rune(run[i-1]), rune(run[i])
			if unicode.IsDigit(before) != unicode.IsDigit(r) || unicode.IsLower(before) && unicode.IsUpper(r) {
				changes++
			}
		}
		if len(run) >= minLength && changes >= minChanges {
			return true
		}
	}
	return false
}
