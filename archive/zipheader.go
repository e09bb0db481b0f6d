package archive

import (
	"archive/zip"
	"hash/crc32"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

const (
	flagUTF8         = 1 << 11
	fieldUnicodePath = 0x7075
)

// zipName returns a member's name, in UTF-8 and with slashes.
func zipName(file *zip.File) string {
	name := file.Name
	if file.Flags&flagUTF8 == 0 {
		name = unicodePath(file)
		if name == "" {
			name = fromLegacy(file.Name)
		}
	}
	// Some Windows programs separate names by backslashes.
	return strings.ReplaceAll(name, `\`, "/")
}

// fromLegacy reads code page 437, unless the text is UTF-8, which many programs do not flag.
func fromLegacy(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	decoded, _ := charmap.CodePage437.NewDecoder().String(text) // every byte has a meaning
	return decoded
}

// unicodePath returns the name in Info-ZIP's field, if there is one. Its CRC
// shows whether a program that ignores the field has renamed the member since.
func unicodePath(file *zip.File) string {
	const version = 1
	start := little.AppendUint32([]byte{version}, crc32.ChecksumIEEE([]byte(file.Name)))
	name, current := strings.CutPrefix(string(extraField(file.Extra, fieldUnicodePath)), string(start))
	if !current || !utf8.ValidString(name) {
		return ""
	}
	return name
}

func extraField(extra []byte, want uint16) []byte {
	for len(extra) >= 4 {
		id, size := little.Uint16(extra), int(little.Uint16(extra[2:]))
		extra = extra[4:]
		if size > len(extra) {
			break
		}
		if id == want {
			return extra[:size]
		}
		extra = extra[size:]
	}
	return nil
}

// zipTime reads a DOS time as local. Package zip reports one in UTC, and reports
// an extended timestamp in UTC only if there is no DOS time beside it.
func zipTime(file *zip.File) time.Time {
	t := file.Modified
	hasDOSTime := file.ModifiedDate != 0 || file.ModifiedTime != 0
	if t.Location() != time.UTC || !hasDOSTime {
		return t
	}
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), 0, time.Local)
}
