package secret

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/fetch/fetch/uri"
)

// CredentialParams returns the names of u's parameters that may hold a credential,
// going by their names or else by their values. It errs on the side of naming one.
func CredentialParams(u *uri.URL) (names []string) {
	pairs := strings.Split(u.Query(), "&")
	if strings.HasPrefix(u.Scheme(), "http") { // as in /a.zip;jsessionid=1F2E
		for segment := range strings.SplitSeq(u.Path(), "/") {
			pairs = append(pairs, strings.Split(segment, ";")[1:]...)
		}
	}
	for _, pair := range pairs {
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
type paramPatterns struct {
	// credential adds to [IsLoginParam] the names that are too doubtful to be left out when URLs are compared.
	// A name that matches likely is a credential unless its value is very short, as in sort_key=name.
	credential, likely, selector *regexp.Regexp
	// token matches the values that well-known services hand out.
	token *regexp.Regexp
}

var params = sync.OnceValue(func() paramPatterns {
	return paramPatterns{
		credential: regexp.MustCompile(`passw|passphrase|passcode|credential|bearer|signature|hmac|pwd|psw|` +
			`^(key|pass|sig|pw|sid|otp|sas|appid|phpsessid|expires|expiry)\d*$`),
		likely: regexp.MustCompile(`(key|keyid|pass|sig)\d*$`),
		token:  regexp.MustCompile(`^(eyJ[\w-]{8,}\.|gh[pousr]_|github_pat_|glpat-|hf_[A-Za-z]{20}|xox[abprs]-|sk-\w{16}|A[KS]IA[A-Z0-9]{16}|AIza[\w-]{20}|ya29\.)`),
		// These choose a file, often by a hash or another random name.
		selector: regexp.MustCompile(`ids?$|(file|name|path)s?$|` +
			`^(v|ver|version|rev|revision|ref|at|commit|tag|branch|generation|sha|sha1|sha256|sha512|checksum|digest|etag|acc|accession|doi)$`),
	}
})

// minLikely is the length of the shortest key or password in use.
const minLikely = 8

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
	case IsLoginParam(name), params().credential.MatchString(name), params().token.MatchString(value):
		return true
	case params().likely.MatchString(name) && len(value) >= minLikely:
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
	const minLength = 12
	isUUID := len(value) == 36 && strings.Count(value, "-") == 4
	hasBothCases := strings.ToLower(value) != value && strings.ToUpper(value) != value
	separators, minChanges := "", 4
	if isUUID || hasBothCases { // as in base64
		separators = "-_+/"
	}
	if hasBothCases && strings.ContainsAny(value, "0123456789") {
		minChanges = 3
	}
	endsRun := func(r rune) bool {
		isAlphanumeric := r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r))
		return !isAlphanumeric && !strings.ContainsRune(separators, r)
	}
	return slices.ContainsFunc(strings.FieldsFunc(value, endsRun), func(run string) bool {
		return len(run) >= minLength && countChanges(run) >= minChanges
	})
}

// countChanges counts how often a letter meets a digit, or a capital follows lower case.
func countChanges(run string) (changes int) {
	for i := 1; i < len(run); i++ {
		before, r := rune(run[i-1]), rune(run[i])
		meetsDigit := unicode.IsLetter(before) && unicode.IsDigit(r) || unicode.IsDigit(before) && unicode.IsLetter(r)
		if meetsDigit || unicode.IsLower(before) && unicode.IsUpper(r) {
			changes++
		}
	}
	return changes
}
