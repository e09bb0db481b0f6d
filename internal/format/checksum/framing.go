package checksum

import (
	"strings"

	"github.com/fetch/fetch/internal/base/lazyregexp"
)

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
