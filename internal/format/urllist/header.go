package urllist

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/fetch/fetch/internal/base/fault"
)

// Columns has the headings that the caller chose. "-" chooses none.
type Columns struct{ URL, Name, Size, Checksum string }

// role is what a column may be for. A heading in usual wins over one that is only likely.
type role struct {
	name          string
	usual, likely *regexp.Regexp
}

type roles struct{ url, name, size, checksum role }

const algorithm = `(md5|sha(?:1|224|256|384|512))`

// knownRoles match a heading's letters and digits, in lower case.
var knownRoles = sync.OnceValue(func() roles {
	whole := func(pattern string) *regexp.Regexp { return regexp.MustCompile("^(?:" + pattern + ")$") }
	return roles{
		url:      role{"url", whole(`(download|file|data)?(url|uri|link|href)s?`), whole(`.{2,}(url|link)|download`)},
		name:     role{"name", whole(`(file|local|output|relative)?(name|path)|out|output|saveas`), whole(`file`)},
		size:     role{"size", whole(`(file)?(size|bytes|size(in)?bytes)|contentlength`), whole(`length`)},
		checksum: role{"checksum", whole(`(?:file|checksum|hash)?` + algorithm + `?(?:sum|checksum|hash|digest)?`), whole(`integrity|(?:content|data|x)?` + algorithm + `(?:sum|checksum|hash|digest)?(?:hex|value)?`)},
	}
})

func plainHeading(heading string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, heading)
}

// find returns the columns that have the chosen heading or, with none chosen, one of the role's.
func (r role) find(headings []string, chosen string) []int {
	matching := func(matches func(string) bool) (columns []int) {
		for i, heading := range headings {
			if plain := plainHeading(heading); plain != "" && matches(plain) {
				columns = append(columns, i)
			}
		}
		return columns
	}
	if chosen != "" {
		return matching(func(plain string) bool { return plain == plainHeading(chosen) })
	}
	if usual := matching(r.isUsual); len(usual) > 0 {
		return usual
	}
	isPath := func(column int) bool { return strings.ContainsAny(headings[column], "/.=") }
	return slices.DeleteFunc(matching(r.likely.MatchString), isPath)
}

// isUsual leaves "file" to the name, though the checksum's pattern has it as a prefix.
func (r role) isUsual(plain string) bool { return plain != "file" && r.usual.MatchString(plain) }

// header says where a table's values are. A column that it lacks is -1.
type header struct {
	separator       rune
	headings        []string
	url, name, size int
	checksums       []int
}

// asHeader returns nil unless the line names a column of URLs, and has no URL itself.
func asHeader(line string, chosen Columns) (best *header) {
	if strings.Contains(line, "://") {
		return nil
	}
	for _, separator := range "\t;," {
		cells, err := splitRow(line, separator)
		if err != nil || len(knownRoles().url.find(cells, chosen.URL)) == 0 {
			continue
		}
		h := &header{separator: separator, headings: cells}
		isAsWide := best != nil && h.width() == best.width()
		if best == nil || h.width() > best.width() || isAsWide && len(cells) > len(best.headings) {
			best = h
		}
	}
	return best
}

// assign gives each role its column. Several checksums are no ambiguity, since any must match.
func (h *header) assign(chosen Columns) error {
	known := knownRoles()
	var urlErr, nameErr, sizeErr, checksumErr error
	h.url, urlErr = h.only(known.url, chosen.URL)
	h.name, nameErr = h.only(known.name, chosen.Name)
	h.size, sizeErr = h.only(known.size, chosen.Size)
	h.checksums = known.checksum.find(h.headings, chosen.Checksum)
	if chosen.Checksum != "" {
		_, checksumErr = h.only(known.checksum, chosen.Checksum)
	}
	return cmp.Or(urlErr, nameErr, sizeErr, checksumErr)
}

func (h *header) only(r role, chosen string) (column int, err error) {
	columns := r.find(h.headings, chosen)
	if r.name != "url" && chosen == "" {
		columns = slices.DeleteFunc(columns, func(i int) bool { return i == h.url })
	}
	switch {
	case len(columns) == 1:
		return columns[0], nil
	case len(columns) == 0 && (chosen == "" || chosen == "-"):
		return -1, nil
	case len(columns) == 0:
		return -1, fault.Invalid("no column is headed %q; the headings are %s", chosen, quoted(h.headings))
	}
	var rivals []string
	for _, i := range columns {
		rivals = append(rivals, h.headings[i])
	}
	return -1, fault.Mark(fault.ChooseColumn, fault.Invalid("the %s could be in any of the columns %s", r.name, quoted(rivals)))
}

// algorithmOf returns the one that a checksum's heading names, or nothing.
func algorithmOf(heading string) string {
	known := knownRoles().checksum
	for _, pattern := range []*regexp.Regexp{known.usual, known.likely} {
		if match := pattern.FindStringSubmatch(plainHeading(heading)); match != nil {
			return match[1]
		}
	}
	return ""
}

func quoted(headings []string) string {
	texts := make([]string, len(headings))
	for i, heading := range headings {
		texts[i] = fmt.Sprintf("%.60q", heading)
	}
	return strings.Join(texts, ", ")
}
