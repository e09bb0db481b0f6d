package checksum

import (
	"crypto"
	"encoding/base64"
	"encoding/hex"
	"path"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/format/textfile"
)

// entry is what one line says of one name. It is small, since there may be millions.
type entry struct {
	// text is the name, and then the digest's bytes.
	text string
	line int32
	// algorithm is a crypto.Hash. It is 0 if flaw is set.
	algorithm uint8
	flaw      flaw
	// isAmbiguous marks a layout that ordinary text can have too, as a key's fingerprint does.
	isAmbiguous bool
}

// flaw is why a line cannot verify a file.
type flaw uint8

const (
	unreadable flaw = iota + 1
	// damaged is a checksum with a wrong length or a wrong digit.
	damaged
	// unsupported is harmless if another line has a checksum for the name.
	unsupported
)

func (f flaw) at(line int32) error {
	why := `it is not like "HEX  name" or "SHA256 (name) = HEX"`
	switch f {
	case damaged:
		why = "its checksum has a wrong length, or is not hex"
	case unsupported:
		why = "its algorithm is not supported"
	}
	return fault.New(ErrMismatch, "line %d of the checksum file cannot be used: %s", line, why)
}

// fields are the parts of an entry as they are written.
type fields struct {
	name, algorithm, digits string
	// url is where a registry says that the file is.
	url string
}

// entry decodes the fields. section is the algorithm of the heading above them, if any.
func (f fields) entry(section string) entry {
	name := cleanName(f.name)
	algorithm, known := f.hash(section)
	if !known {
		return entry{text: strings.Clone(name), flaw: damaged}
	}
	if algorithm == 0 {
		return entry{text: strings.Clone(name), flaw: unsupported}
	}
	digest, err := hex.DecodeString(f.digits)
	if err != nil { // OpenBSD and SRI write base64
		digest, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(f.digits, "="))
	}
	hasRightLength := err == nil && len(digest) == algorithm.Size() && (!isHex(f.digits) || len(f.digits) == 2*len(digest))
	if !hasRightLength {
		return entry{text: strings.Clone(name), flaw: damaged}
	}
	return entry{text: name + string(digest), algorithm: uint8(algorithm)}
}

// hash returns 0 for an algorithm that is not supported. known is false if the algorithm cannot be determined.
func (f fields) hash(section string) (algorithm crypto.Hash, known bool) {
	digits := len(f.digits)
	if f.algorithm != "" {
		return namedWithSize(f.algorithm, digits), true
	}
	if section != "" {
		if algorithm = namedWithSize(section, digits); algorithm != 0 && 2*algorithm.Size() == digits {
			return algorithm, true
		}
		if unsupportedDigits(section) == digits {
			return 0, true
		}
	}
	algorithm = defaultForDigits(digits)
	return algorithm, algorithm != 0
}

// cleanName cleans a listed path. It returns "" for "-", the standard input.
func cleanName(name string) string {
	if textfile.Trim(name) == "-" {
		return ""
	}
	if name = path.Clean(name); name == "." {
		return ""
	}
	return name
}

func (e entry) name() string {
	if e.flaw != 0 {
		return e.text
	}
	return e.text[:len(e.text)-crypto.Hash(e.algorithm).Size()]
}

func (e entry) sum() Sum {
	return Sum{algorithm: crypto.Hash(e.algorithm), digest: e.text[len(e.name()):]}
}

// Unpadded returns a listed name without the spaces and the star that
// a person may have put around it, though they may as well be its own.
func Unpadded(name string) string {
	return strings.TrimPrefix(textfile.Trim(name), "*")
}

func (e entry) base() string { return baseOf(e.name()) }

func baseOf(name string) string {
	name = Unpadded(name)
	return name[strings.LastIndexByte(name, '/')+1:]
}

// sumsOf returns every checksum that the entries give for one file, the longest first.
func sumsOf(name string, entries []entry) (sums []Sum, err error) {
	for _, e := range entries {
		if e.flaw == unsupported {
			continue
		}
		if e.flaw != 0 {
			return nil, e.flaw.at(e.line)
		}
		sum := e.sum()
		i := slices.IndexFunc(sums, func(other Sum) bool { return other.algorithm == sum.algorithm })
		if i < 0 {
			sums = append(sums, sum)
		} else if sums[i] != sum {
			return nil, errSeveral(name, e.line)
		}
	}
	if len(sums) == 0 && len(entries) > 0 {
		return nil, unsupported.at(entries[0].line)
	}
	slices.SortStableFunc(sums, func(a, b Sum) int { return len(b.digest) - len(a.digest) })
	return sums, nil
}

func errSeveral(name string, line int32) error {
	return fault.New(ErrMismatch, "the checksum file has several different entries for %s, one in line %d", name, line)
}
