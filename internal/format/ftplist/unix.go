package ftplist

import (
	"io/fs"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/encoding/charmap"
)

const digits = "0123456789"

// word is a run of text between spaces, and the offset past its end.
type word struct {
	text string
	end  int
}

// parseUnix reads the output of ls -l, and NetWare's likeness of it. Owners and
// groups may be missing or hold spaces, so it looks for a size and a date.
func parseUnix(line string, now time.Time) (Entry, bool) {
	mode, ok := parseMode(line)
	if !ok {
		return Entry{}, false
	}
	words := splitWords(line, make([]word, 0, 16))
	// The surest reading comes first, since an owner or a name may look like a size and a date.
	for _, pass := range []struct{ anySize, anyMonth bool }{{false, false}, {false, true}, {true, false}, {true, true}} {
		for i := 1; i+2 < len(words); i++ {
			size, isSize := parseSize(words[i].text)
			isLikelySize := isSize && (size >= 0 || pass.anySize || fillsSizeColumn(words[i].text))
			isTooEarly := pass.anyMonth && i < 3
			if !isLikelySize || isTooEarly {
				continue
			}
			modTime, used := parseDate(words[i+1:], now, pass.anyMonth)
			if used == 0 {
				continue
			}
			name := nameAfter(line, words[i+used-1], words[i+used])
			var target string
			if mode&fs.ModeSymlink != 0 {
				name, target = splitSymlink(name, int(min(max(size, 0), maxLine)))
			}
			return Entry{Name: name, Mode: mode, Target: target, Size: size, ModTime: modTime}, name != ""
		}
	}
	return Entry{}, false
}

// parseSize gives -1 for a column that holds more than a count of bytes. Where
// a group runs into the size, nothing shows which digits are the group's.
func parseSize(text string) (size int64, ok bool) {
	if size, err := strconv.ParseUint(text, 10, 63); err == nil {
		return int64(size), true
	}
	return -1, strings.ContainsAny(text, digits)
}

// fillsSizeColumn reports a word that ends in more digits than an owner is likely to have.
func fillsSizeColumn(text string) bool {
	const width = 8
	return len(text)-len(strings.TrimRight(text, digits)) >= width
}

func parseMode(line string) (mode fs.FileMode, ok bool) {
	if len(line) < len("-rwxrwxrwx") {
		return 0, false
	}
	switch line[0] {
	case '-':
	case 'd':
		mode = fs.ModeDir
	case 'l':
		mode = fs.ModeSymlink
	case 'b', 'c', 'p', 's', 'D':
		mode = fs.ModeIrregular
	default:
		return 0, false
	}
	if strings.HasPrefix(line[1:], " [") { // NetWare's rights
		return mode, true
	}
	for i, c := range line[1:10] {
		if !strings.ContainsRune("-rwxsStTlL", c) {
			return 0, false
		}
		if strings.ContainsRune("rwxst", c) {
			mode |= 0o400 >> i
		}
	}
	return mode, true
}

// splitWords fills words to its capacity, which is more than precede any name.
func splitWords(line string, words []word) []word {
	for end := 0; len(words) < cap(words); {
		rest := strings.TrimLeft(line[end:], " \t")
		if rest == "" {
			break
		}
		length := strings.IndexAny(rest, " \t")
		if length < 0 {
			length = len(rest)
		}
		length = withoutMonth(rest[:length])
		end = len(line) - len(rest) + length
		words = append(words, word{rest[:length], end})
	}
	return words
}

// withoutMonth returns a word's length, less a month that a size has run into.
func withoutMonth(text string) int {
	month := strings.TrimLeft(text, digits)
	if endsInMonth := month != text && month != "" && parseMonth(month) != 0; !endsInMonth {
		return len(text)
	}
	return len(text) - len(month)
}

// nameAfter returns the name that follows the date's last word, with any leading
// spaces of its own. A year takes five columns, and some servers pad it on the right.
func nameAfter(line string, previous, last word) string {
	name := line[min(last.end+1, len(line)):]
	if _, isYear := parseYear(last.text); isYear && last.end-previous.end == len(" 2003") {
		return strings.TrimPrefix(name, " ")
	}
	return name
}

// splitSymlink splits "name -> target". A symlink's size is its target's length,
// which distinguishes the real arrow from one in a name.
func splitSymlink(text string, targetLength int) (name, target string) {
	start := max(len(text)-targetLength, 0)
	if name, ok := strings.CutSuffix(text[:start], " -> "); ok {
		return name, text[start:]
	}
	name, target, _ = strings.Cut(text, " -> ")
	return name, target
}

// parseDate returns how many words the date took, or 0 if they are none. With
// anyMonth, a month in an unknown language gives a date without a time.
func parseDate(words []word, now time.Time, anyMonth bool) (modTime time.Time, used int) {
	if first := words[0].text; len(first) == len(time.DateOnly) && first[4] == '-' {
		clock := words[1].text
		if modTime, err := time.Parse("2006-01-02 15:04", first+" "+clock[:min(len(clock), 5)]); err == nil {
			if hasZone := len(words) > 3 && len(clock) > 8 && strings.ContainsAny(words[2].text[:1], "+-"); hasZone {
				return modTime, 3 // and a zone
			}
			return modTime, 2
		}
	}
	if len(words) < 3 {
		return time.Time{}, 0
	}
	monthName, dayText := words[0].text, words[1].text
	if _, err := strconv.Atoi(strings.TrimSuffix(monthName, ".")); err == nil {
		monthName, dayText = dayText, monthName
	}
	month := parseMonth(monthName)
	day, err := strconv.Atoi(strings.TrimRight(dayText, ".日"))
	isDay := err == nil && 1 <= day && day <= 31
	isMonth := month != 0 || anyMonth && strings.Trim(monthName, digits) != ""
	if !isDay || !isMonth {
		return time.Time{}, 0
	}
	if year, ok := parseYear(words[2].text); ok {
		modTime = time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	} else if clock, err := time.Parse("15:04", words[2].text); err == nil {
		modTime = latestBefore(now, month, day, clock)
	} else {
		return time.Time{}, 0
	}
	if month == 0 {
		return time.Time{}, 3
	}
	return modTime, 3
}

func parseYear(text string) (int, bool) {
	year, err := strconv.Atoi(text)
	return year, err == nil && year >= 1600 && year <= 9999
}

// latestBefore returns the latest time before now that has that month, day and
// clock. It allows one day after now, for a server in another zone.
func latestBefore(now time.Time, month time.Month, day int, clock time.Time) (t time.Time) {
	for back := -1; back <= 8; back++ {
		t = time.Date(now.Year()-back, month, day, clock.Hour(), clock.Minute(), 0, 0, time.UTC)
		if t.Day() == day && t.Before(now.AddDate(0, 0, 1)) {
			break
		}
	}
	return t
}

func parseMonth(name string) time.Month {
	if month, ok := months()[name]; ok {
		return month
	}
	return months()[strings.ToLower(strings.TrimSuffix(name, "."))]
}

// months has English, German, French, Spanish and Russian, the last in the
// encodings that its servers use.
var months = sync.OnceValue(func() map[string]time.Month {
	table := map[string]time.Month{}
	for i, names := range []string{
		"jan janv ene янв", "feb févr фев", "mar mär mrz mars мар", "apr avr abr апр", "may mai май мая", "jun juin июн",
		"jul juil июл", "aug août ago авг", "sep sept сен", "oct okt окт", "nov ноя", "dec dez déc dic дек",
	} {
		for name := range strings.FieldsSeq(names) {
			table[name] = time.Month(i + 1)
			for _, encoding := range []*charmap.Charmap{charmap.Windows1251, charmap.KOI8R, charmap.CodePage866} {
				if encoded, err := encoding.NewEncoder().String(name); err == nil {
					table[encoded] = time.Month(i + 1)
				}
			}
		}
	}
	return table
})
