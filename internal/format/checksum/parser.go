package checksum

import (
	"crypto/sha512"
	"path"
	"strings"

	"github.com/fetch/fetch/internal/format/textfile"
)

const maxDigits = 2 * sha512.Size

// parser takes the lines of a checksum file in turn.
type parser struct {
	// likely has the entries that start with a name. Prose can look like them, as
	// a key's fingerprint does, so they count only if certain stays empty.
	certain, likely *File
	open            record
}

// record is an entry that may go on in the next line, as those of gpg, certutil
// and PowerShell's lists do.
type record struct {
	name, algorithm, digits string
	// fromTool says that a tool's own words mark it as a checksum.
	fromTool bool
}

func (p *parser) take(line string) {
	line = strings.TrimPrefix(line, "- ") // a clear-signed text escapes a dash so
	if line == "" || p.continueRecord(line) {
		return
	}
	p.endRecord()
	if name, sum := parseLine(line); !sum.IsZero() {
		p.certain.add(name, sum)
		return
	}
	if strings.HasPrefix(line, "#") || p.beginRecord(line) {
		return
	}
	if name, sum := parseNameFirst(line); !sum.IsZero() {
		p.likely.add(name, sum)
	}
}

// beginRecord reports whether the line is the first of a record.
func (p *parser) beginRecord(line string) bool {
	label, value := cutLabel(line)
	algorithm, digits, isDigest := cutDigest(value)
	tool, file, isCertutil := strings.Cut(label, " hash of ")
	switch {
	case label == "Algorithm":
		p.open = record{algorithm: value, fromTool: true}
	case isCertutil && value == "":
		p.open = record{name: strings.TrimPrefix(file, "file "), algorithm: tool, fromTool: true}
	case !isDigest:
		return false
	case label == "" && strings.ContainsAny(algorithm, ".("): // "name = HEX"
		return false
	case named(label) != 0:
		p.open = record{algorithm: label, digits: digits}
	case label == "Hash":
		p.open = record{digits: digits}
	default:
		p.open = record{name: label, algorithm: algorithm, digits: digits}
	}
	return true
}

// continueRecord reports whether the line belongs to the open record.
func (p *parser) continueRecord(line string) bool {
	r := &p.open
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
	switch {
	case !isDigest || label != "" && (label != "Hash" || r.name != ""):
		return false
	case r.digits != "":
		if standsAlone || label != "" || algorithm != "" || len(r.digits) >= maxDigits {
			return false
		}
	case standsAlone && !r.fromTool && !isFileName(r.name):
		return false // what went before was a mere heading
	case algorithm != "":
		r.algorithm = algorithm
	}
	r.digits += digits
	r.fromTool = r.fromTool || standsAlone
	return true
}

func (p *parser) endRecord() {
	r := p.open
	p.open = record{}
	if r.digits == "" {
		return
	}
	sum, _ := Parse(r.digits)
	if r.algorithm != "" {
		sum, _ = fromHex(r.algorithm, r.digits)
	}
	switch {
	case sum.IsZero():
	case r.fromTool:
		p.certain.add(withSlashes(r.name), sum)
	default:
		p.likely.add(withSlashes(r.name), sum)
	}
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
	return textfile.Trim(algorithm), strings.Join(strings.Fields(digits), ""), true
}

func isFileName(heading string) bool {
	return path.Ext(heading) != "" && !strings.Contains(heading, " ")
}
