package ftplist

import (
	"io/fs"
	"strconv"
	"strings"
	"time"
)

// parseFacts reads a line of MLSD (RFC 3659). The folder itself and its parent
// get the names "." and "..", whatever the server calls them.
func parseFacts(line string) (Entry, bool) {
	facts, name, found := strings.Cut(line, "; ")
	includesName := strings.Contains(facts, " ") && !strings.Contains(strings.ToLower(facts), "link:")
	if areFacts := found && strings.Contains(facts, "=") && !includesName; !areFacts {
		facts, name, _ = strings.Cut(line, " ") // some servers leave out the last ";"
	}
	entry, known := Entry{Name: name, Size: -1}, false
	for fact := range strings.SplitSeq(facts, ";") {
		switch key, value, _ := strings.Cut(strings.ToLower(fact), "="); key {
		case "type":
			entry.setType(value)
			if entry.Mode&fs.ModeSymlink != 0 {
				_, entry.Target, _ = strings.Cut(fact, ":")
			}
			known = true
		case "size":
			if size, err := strconv.ParseUint(value, 10, 63); err == nil {
				entry.Size, known = int64(size), true
			}
		case "modify":
			entry.ModTime, entry.ExactTime = ParseTime(value)
		case "unix.mode":
			permissions, _ := strconv.ParseUint(strings.TrimPrefix(value, "0o"), 8, 32)
			entry.Mode |= fs.FileMode(permissions).Perm()
		}
	}
	return entry, known && name != ""
}

func (e *Entry) setType(value string) {
	switch {
	case value == "file":
	case value == "dir":
		e.Mode |= fs.ModeDir
	case value == "cdir":
		e.Mode, e.Name = e.Mode|fs.ModeDir, "."
	case value == "pdir":
		e.Mode, e.Name = e.Mode|fs.ModeDir, ".."
	case strings.Contains(value, "link"):
		e.Mode |= fs.ModeSymlink
	default:
		e.Mode |= fs.ModeIrregular
	}
}

// ParseTime reads a time as MDTM and MLSD give it. Servers add a fraction to
// one and not the other, so it is dropped.
func ParseTime(text string) (time.Time, bool) {
	seconds, _, _ := strings.Cut(strings.TrimSpace(text), ".")
	t, err := time.Parse("20060102150405", seconds)
	if err != nil || t.Unix() <= 0 { // a server that knows no time may give the epoch
		return time.Time{}, false
	}
	return t, true
}

// parseEPLF reads the Easily Parsed LIST Format of publicfile.
func parseEPLF(line string) (Entry, bool) {
	facts, name, _ := strings.Cut(line, "\t")
	if !strings.HasPrefix(facts, "+") || name == "" {
		return Entry{}, false
	}
	entry := Entry{Name: name, Size: -1}
	for fact := range strings.SplitSeq(facts[1:], ",") {
		switch n, err := strconv.ParseUint(fact[min(1, len(fact)):], 10, 48); {
		case fact == "/":
			entry.Mode = fs.ModeDir
		case err == nil && fact[0] == 's':
			entry.Size = int64(n)
		case err == nil && fact[0] == 'm':
			entry.ModTime, entry.ExactTime = time.Unix(int64(n), 0).UTC(), true
		}
	}
	return entry, true
}
