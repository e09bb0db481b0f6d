package checksum

import (
	"crypto/sha512"
	"path"
	"strings"

	"github.com/fetch/fetch/internal/format/textfile"
)

const maxDigits = 2 * sha512.Size

// record is an entry that may go on in the next line, as those of gpg, certutil
// and PowerShell's lists do.
type record struct {
	fields
	// fromTool says that a tool's own words mark it as a checksum.
	fromTool bool
}

// beginRecord returns the record of which the line is the first, if it is.
func beginRecord(line string) (r record, ok bool) {
	label, value := cutLabel(line)
	algorithm, digits, isDigest := cutDigest(value)
	tool, file, isCertutil := strings.Cut(strings.Replace(label, "-Hash von ", " hash of ", 1), " hash of ")
	isNameFirst := label == "" && algorithm != "" && !isAlgorithm(algorithm)
	switch {
	case label == "Algorithm":
		return record{fields{algorithm: value}, true}, true
	case isCertutil && value == "":
		return record{fields{name: strings.TrimPrefix(file, "file "), algorithm: tool}, true}, true
	case !isDigest:
		return r, false
	case isNameFirst: // "name = HEX"
		return r, false
	case isAlgorithm(label):
		r.fields = fields{algorithm: label, digits: digits}
	case label == "Hash":
		r.fields = fields{digits: digits}
	default:
		r.fields = fields{name: label, algorithm: algorithm, digits: digits}
	}
	return r, true
}

// extend reports whether the line belongs to the record, and adds it if so.
func (r *record) extend(line string) bool {
	if *r == (record{}) {
		return false
	}
	label, value := cutLabel(line)
	if label == "Path" && r.name == "" {
		r.name = value
		return true
	}
	algorithm, digits, isDigest := cutDigest(value)
	_, err := Parse(line)
	standsAlone := err == nil
	followsHeading := standsAlone && !r.fromTool && !isFileName(r.name)
	hasOtherLabel := label != "" && (label != "Hash" || r.name != "")
	switch {
	case !isDigest || hasOtherLabel:
		return false
	case algorithm != "" && !isAlgorithm(algorithm): // "name = HEX"
		return false
	case r.digits != "":
		if startsNewDigest := standsAlone || label != "" || algorithm != "" || len(r.digits) >= maxDigits; startsNewDigest {
			return false
		}
	case followsHeading:
		return false // what went before was a mere heading
	case algorithm != "":
		r.algorithm = algorithm
	}
	r.digits += digits
	r.fromTool = r.fromTool || standsAlone
	return true
}

// cutLabel splits "label: value". A drive's colon has no space after it.
func cutLabel(line string) (label, value string) {
	i := strings.LastIndex(line+" ", ": ")
	if i < 0 {
		return "", line
	}
	return textfile.Trim(line[:i]), textfile.Trim(line[i+1:])
}

// cutDigest reads hex in any groups, which may follow "ALGO =", or nothing at all.
func cutDigest(text string) (algorithm, digits string, ok bool) {
	algorithm, digits, found := strings.Cut(text, "=")
	if !found {
		algorithm, digits = "", text
	}
	if !isHex(digits) {
		return "", "", false
	}
	groups := strings.Fields(digits)
	if len(groups) > 1 && isDigest(groups[len(groups)-1]) { // after a name such as "cafe"
		return "", "", false
	}
	return textfile.Trim(algorithm), strings.Join(groups, ""), true
}

func isFileName(heading string) bool {
	return path.Ext(heading) != "" && !strings.Contains(heading, " ")
}
