// Package filename turns names from URLs and servers into names for local files.
//
// It assumes that any name may be hostile, and does not look at the disk.
package filename

import (
	"crypto/sha256"
	"fmt"
	"path"
	"runtime"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// MaxLength is the longest name, in bytes, that common file systems hold.
	MaxLength    = 255
	maxExtension = 16
)

// Safe returns name as one path element, changing only what the system cannot
// hold or what is unsafe. A slash becomes "_", and other bytes are
// percent-encoded, so that names that differ go on differing.
func Safe(name string) string { return safe(name, rules{windows: runtime.GOOS == "windows"}) }

// SafeBytes is [Safe], but keeps the bytes that are not UTF-8, except on the
// systems whose names are always Unicode.
func SafeBytes(name string) string {
	if runtime.GOOS == "windows" || runtime.GOOS == "darwin" {
		return Safe(name)
	}
	return safe(name, rules{anyBytes: true})
}

// rules say what a system's names can hold.
type rules struct{ windows, anyBytes bool }

func safe(name string, system rules) string {
	if name == "" || name == "." || name == ".." {
		return "_" + strings.Repeat("%2E", len(name))
	}
	if name == "~" { // the obvious way to remove it would remove the home folder
		return "%7E"
	}
	var b strings.Builder
	for rest := name; rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		isBadByte := r == utf8.RuneError && size == 1 && !system.anyBytes
		isControl := unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.Is(unicode.Bidi_Control, r)
		isBadEnding := size == len(rest) && (r == '.' || r == ' ')
		switch {
		case r == '/':
			b.WriteByte('_')
		case isBadByte, isControl, system.windows && (isBadEnding || strings.ContainsRune(`<>:"\|?*`, r)):
			for _, c := range []byte(rest[:size]) {
				fmt.Fprintf(&b, "%%%02X", c)
			}
		default:
			b.WriteString(rest[:size])
		}
		rest = rest[size:]
	}
	if system.windows && isDevice(name) {
		return Shorten("_"+b.String(), MaxLength)
	}
	return Shorten(b.String(), MaxLength)
}

// isDevice reports a name that Windows reserves for a device, such as NUL or COM1.txt.
func isDevice(name string) bool {
	stem, _, _ := strings.Cut(strings.ToUpper(name), ".")
	stem = strings.TrimRight(stem, " ")
	if family := strings.TrimRight(stem, "0123456789¹²³"); family == "COM" || family == "LPT" {
		return utf8.RuneCountInString(stem) == len(family)+1
	}
	return slices.Contains([]string{"CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"}, stem)
}

// Shorten cuts name to at most limit bytes, between characters. It keeps the
// extension, and adds a hash so that names that differ go on differing.
func Shorten(name string, limit int) string {
	if len(name) <= limit {
		return name
	}
	extension := Extension(name)
	if len(extension) > maxExtension {
		extension = ""
	}
	hash := sha256.Sum256([]byte(name))
	ending := fmt.Sprintf("~%x%s", hash[:4], extension)
	end := limit - len(ending)
	for end > 0 && !utf8.RuneStart(name[end]) {
		end--
	}
	return name[:end] + ending
}

// Extension returns the end of name that says what it holds, such as ".tar.gz".
func Extension(name string) string {
	stem := strings.TrimSuffix(strings.TrimSuffix(name, path.Ext(name)), ".tar")
	if stem == "" {
		return ""
	}
	return name[len(stem):]
}

// Numbered returns the nth other name for a file: a.tar.gz gives a.1.tar.gz.
func Numbered(name string, n int) string {
	extension := Extension(name)
	return Shorten(fmt.Sprintf("%s.%d%s", strings.TrimSuffix(name, extension), n, extension), MaxLength)
}
