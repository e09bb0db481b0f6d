package secret

import (
	"net/http"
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

var (
	publicFields = []string{
		"Accept", "Accept-Charset", "Accept-Encoding", "Accept-Language", "Cache-Control", "Connection", "Content-Type",
		"Dnt", "Expect", "Host", "If-Modified-Since", "If-None-Match", "If-Range", "Origin", "Pragma", "Priority", "Range",
		"Upgrade-Insecure-Requests", "User-Agent", "X-Requested-With",
	}
	// A request that is copied from a browser has these.
	publicPrefixes = []string{"Sec-Ch-", "Sec-Fetch-"}
)

// IsPublicField reports that a request's field of that canonical name is known
// to hold no secret. Any other could be a login.
func IsPublicField(name string) bool {
	return slices.Contains(publicFields, name) || slices.ContainsFunc(publicPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// Portable returns those of a caller's fields that may go to any server, or nil.
func Portable(header http.Header) (portable http.Header) {
	for name, values := range header {
		plainReferer := name == "Referer" && !strings.ContainsAny(strings.Join(values, ""), "?#@")
		if name == "Host" || !IsPublicField(name) && !plainReferer {
			continue
		}
		if portable == nil {
			portable = http.Header{}
		}
		portable[name] = values
	}
	return portable
}

var (
	// A parameter whose name holds one of these words says who is asking.
	loginWords = []string{"token", "auth", "apikey", "api_key", "api-key", "accesskey", "access_key", "password", "secret", "session", "jwt", "ticket"}
	// dropLookalikes removes the ordinary words that start like a login word, such as "author" and "tokenizer".
	dropLookalikes = strings.NewReplacer("authoris", "auth", "authoriz", "auth", "author", " ", "tokenis", " ", "tokeniz", " ")

	// These sign a link or limit its life, on CDNs and object stores.
	signingWords    = []string{"signature", "expire", "hmac", "policy", "credential", "nonce", "accessid", "key-pair-id"}
	signingPrefixes = []string{"x-amz-", "x-goog-", "x-xet-", "response-"}
	signingNames    = strings.Fields("e exp md5 rscd rsct s se sig sign ske skoid sks skt sktid skv sp spr sr st sv t time timestamp ts")
)

// IsLoginParam reports a query parameter that serves as a login.
func IsLoginParam(name string) bool {
	name = strings.ToLower(name)
	return holdsAny(name, loginWords) && holdsAny(dropLookalikes.Replace(name), loginWords)
}

// IsAccessParam reports a query parameter that grants access, and does not choose the file. It errs on the
// side of false, since two URLs that differ only in such parameters are taken for one resource.
func IsAccessParam(name string) bool {
	name = strings.ToLower(name)
	prefixed := slices.ContainsFunc(signingPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	isSigning := prefixed || slices.Contains(signingNames, name) || holdsAny(name, signingWords)
	return isSigning || IsLoginParam(name)
}

func holdsAny(name string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
}
