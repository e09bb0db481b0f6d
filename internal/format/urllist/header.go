package urllist

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
)

// Columns has the headings that the caller chose. "-" chooses none.
type Columns struct{ URL, Name, Size, Checksum string }

// header says where a table's values are. A column that it lacks is -1.
type header struct {
	separator       rune
	headings        []string
	url, name, size int
	checksums       []int
	// notations has one for each heading.
	notations []notation
	// unread has the columns that must hold no checksum, since nothing would be verified by it.
	unread []unreadColumn
	// needed is how many cells a row needs to have all its checks.
	needed int
	// mayBeRelative says that a URL without a scheme is a reference, and does not start with its host.
	mayBeRelative bool
}

type unreadColumn struct {
	column int
	// isSuspect says that the heading names a checksum, so that a value need not look like one.
	isSuspect bool
}

// asHeader returns nil unless the line names a column of URLs, and has no URL itself.
func asHeader(line string, chosen Columns) (best *header) {
	if strings.Contains(line, "://") {
		return nil
	}
	for _, separator := range "\t;," {
		cells, err := splitRow(line, separator)
		h := &header{separator: separator, headings: cells, url: -1}
		if err != nil || len(h.find(known().url, chosen.URL)) == 0 {
			continue
		}
		isAsWide := best != nil && h.width() == best.width()
		if isBetter := best == nil || h.width() > best.width() || isAsWide && len(cells) > len(best.headings); isBetter {
			best = h
		}
	}
	return best
}

func (h *header) width() int { return len(h.where(func(string) bool { return true })) }

// where returns the columns, other than the URL's, that have a heading which matches.
func (h *header) where(matches func(heading string) bool) (columns []int) {
	for i, heading := range h.headings {
		if isMatch := heading != "" && i != h.url && matches(heading); isMatch {
			columns = append(columns, i)
		}
	}
	return columns
}

// find returns the columns that have the chosen heading or, with none chosen, one of the role's.
func (h *header) find(r role, chosen string) (columns []int) {
	if chosen != "" {
		for i, heading := range h.headings {
			if plain := plainHeading(heading); plain != "" && plain == plainHeading(chosen) {
				columns = append(columns, i)
			}
		}
		return columns
	}
	for rank, pattern := range r.patterns {
		columns = h.where(func(heading string) bool {
			couldBePath := rank > 0 && strings.ContainsAny(heading, "/.=")
			return !couldBePath && pattern.MatchString(plainHeading(heading))
		})
		if len(columns) > 0 {
			break
		}
	}
	return columns
}

// assign gives each role its column.
func (h *header) assign(chosen Columns) (err error) {
	if h.url, err = h.only(known().url, chosen.URL, h.find(known().url, chosen.URL)); err != nil {
		return err
	}
	if h.name, err = h.only(known().name, chosen.Name, h.find(known().name, chosen.Name)); err != nil {
		return err
	}
	if h.size, err = h.only(known().size, chosen.Size, h.findSizes(chosen.Size)); err != nil {
		return err
	}
	if err := h.assignChecksums(chosen.Checksum); err != nil {
		return err
	}
	for _, heading := range h.headings {
		h.notations = append(h.notations, notationOf(heading))
	}
	h.needed = 1 + slices.Max(append([]int{h.size}, h.checksums...))
	return nil
}

func (h *header) only(r role, chosen string, columns []int) (column int, err error) {
	isAbsentByChoice := len(columns) == 0 && (chosen == "" || chosen == "-")
	switch {
	case len(columns) == 1:
		return columns[0], nil
	case isAbsentByChoice:
		return -1, nil
	case len(columns) == 0:
		return -1, columnError("no column is headed %q; the headings are %s", chosen, quoted(h.headings))
	}
	var candidates []string
	for _, i := range columns {
		candidates = append(candidates, h.headings[i])
	}
	return -1, columnError("the %s could be in any of the columns %s", r.name, quoted(candidates))
}

// findSizes returns the columns that may hold the size. It prefers one about the
// URL's own file, as fastq_bytes is beside fastq_ftp.
func (h *header) findSizes(chosen string) []int {
	own := h.where(func(heading string) bool {
		return known().isSize.MatchString(plainHeading(heading)) && h.isAboutOwnFile(heading)
	})
	if chosen == "" && len(own) > 0 {
		return own
	}
	return h.find(known().size, chosen)
}

// assignChecksums takes the chosen column, or else each that is plainly about the URL's file, since all must match.
func (h *header) assignChecksums(chosen string) error {
	if chosen != "" {
		column, err := h.only(known().checksum, chosen, h.find(known().checksum, chosen))
		if column >= 0 {
			h.checksums = []int{column}
		}
		return err
	}
	var unclear, ofOtherFiles []int
	for i, heading := range h.headings {
		isPlain := known().checksum.patterns[0].MatchString(plainHeading(heading))
		isAboutChecksum := namesChecksum(heading) || isPlain || namesOtherAlgorithm(heading)
		switch {
		case i == h.url, i == h.name, i == h.size, isIdentifier(heading):
		case mayBeRemark(heading), !isAboutChecksum:
			h.unread = append(h.unread, unreadColumn{i, false})
		case h.isAboutOtherFile(heading):
			ofOtherFiles = append(ofOtherFiles, i)
		case namesOtherAlgorithm(heading):
			h.unread = append(h.unread, unreadColumn{i, true})
		case isPlain, h.isAboutOwnFile(heading):
			h.checksums = append(h.checksums, i)
		default:
			unclear = append(unclear, i)
		}
	}
	if len(h.checksums) == 0 { // then even those of other files may be meant for this one
		unclear = append(unclear, ofOtherFiles...)
		if len(unclear) == 1 && h.couldBeOnlyChecksum(h.headings[unclear[0]]) {
			h.checksums, unclear = unclear, nil
		}
	}
	for _, i := range unclear {
		h.unread = append(h.unread, unreadColumn{i, true})
	}
	return nil
}

// couldBeOnlyChecksum reports a heading such as file_md5 or, beside a plain "url", fastq_md5.
func (h *header) couldBeOnlyChecksum(heading string) bool {
	if known().checksum.patterns[0].MatchString(plainHeading(heading)) {
		return true
	}
	return algorithmOf(heading) != "" && subjectOf(h.headings[h.url]) == "" && !h.isAboutOtherFile(heading)
}

func (h *header) isAboutOwnFile(heading string) bool {
	subject := subjectOf(heading)
	return subject != "" && subject == subjectOf(h.headings[h.url])
}

// isAboutOtherFile reports a column such as thumbnail_md5, where thumbnail_url is not the column in use.
func (h *header) isAboutOtherFile(heading string) bool {
	subject := subjectOf(heading)
	if subject == "" || h.isAboutOwnFile(heading) {
		return false
	}
	others := h.where(func(other string) bool {
		plain := plainHeading(other)
		return plain == subject || known().isURL.MatchString(plain) && subjectOf(other) == subject
	})
	return slices.ContainsFunc(others, func(i int) bool { return i != h.name })
}

// columnError is one that a choice of columns would avoid.
func columnError(format string, args ...any) error {
	return fault.Mark(fault.ChooseColumn, fault.Invalid(format, args...))
}

func quoted(headings []string) string {
	texts := make([]string, len(headings))
	for i, heading := range headings {
		texts[i] = fmt.Sprintf("%.60q", heading)
	}
	return strings.Join(texts, ", ")
}
