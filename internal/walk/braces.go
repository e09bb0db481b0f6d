package walk

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/lazyregexp"
	"github.com/fetch/fetch/schemes"
)

const (
	// maxExpanded is the most URLs that braces may expand to.
	maxExpanded = 10_000_000
	// maxAlternatives is the most values of braces beside a wildcard, each of which is tried on every name.
	maxAlternatives = 10_000
)

var rangePattern = lazyregexp.New(`^\{(?:(\d+)\.\.(\d+)|([a-z])\.\.([a-z])|([A-Z])\.\.([A-Z]))(?:\.\.(\d+))?\}`)

// braceRange is a range such as {008..011}, {a..f} or {0..100..10}.
type braceRange struct {
	first, step, values int
	// format is the fmt verb for a value.
	format string
}

// cutRange returns the range that glob starts with, and its length in bytes. The length is 0 if there is none.
func cutRange(glob string) (c braceRange, length int) {
	match := rangePattern().FindStringSubmatch(glob)
	if match == nil {
		return c, 0
	}
	from, to := match[1]+match[3]+match[5], match[2]+match[4]+match[6]
	first, last := int(from[0]), int(to[0])
	c.format = "%c"
	if match[1] != "" {
		first, last = number(from), number(to)
		c.format = "%d"
	}
	if isPadded(from) || isPadded(to) {
		c.format = fmt.Sprintf("%%0%dd", max(len(from), len(to)))
	}
	c.first, c.step = first, max(number(match[7]), 1)
	c.values = min(max(last-first, first-last)/c.step, maxExpanded) + 1
	if first == tooLarge || last == tooLarge {
		c.values = maxExpanded + 1
	}
	if last < first {
		c.step = -c.step
	}
	return c, len(match[0])
}

const tooLarge = math.MaxInt

// number parses digits. It returns tooLarge if they overflow, and 0 if there are none.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

func isPadded(digits string) bool { return len(digits) > 1 && digits[0] == '0' }

func (c braceRange) value(i int) string { return fmt.Sprintf(c.format, c.first+i*c.step) }

// expandRanges rewrites each range as a list, {1..3} as {1,2,3}, since package doublestar knows only lists.
func expandRanges(glob string) (string, error) {
	var expanded strings.Builder
	for glob != "" {
		c, length := cutRange(glob)
		if length == 0 {
			length = len(literalStart(glob))
			expanded.WriteString(glob[:length])
			glob = glob[length:]
			continue
		}
		if c.values > maxAlternatives {
			return "", fault.New(schemes.ErrTooLarge, "%s is over the limit of %d values, for a pattern that needs a listing", glob[:length], maxAlternatives)
		}
		values := make([]string, c.values)
		for i := range values {
			values[i] = c.value(i)
		}
		expanded.WriteString("{" + strings.Join(values, ",") + "}")
		glob = glob[length:]
	}
	return expanded.String(), nil
}

// literalStart returns the first byte of glob, or two if it is an escape.
func literalStart(glob string) string {
	if glob[0] == '\\' && len(glob) > 1 {
		return glob[:2]
	}
	return glob[:1]
}

// braceExpr is a parsed glob without wildcards. It expands to every combination of its parts.
type braceExpr []bracePart

// bracePart is one of: plain text, a range, or a list of alternatives.
type bracePart struct {
	text     string
	sequence braceRange
	choices  []braceExpr
}

// braceParser parses a valid glob into a braceExpr.
type braceParser struct {
	rest                   string
	hasWildcard, hasRanges bool
	// keepsGlobs leaves escapes in the text, so that each expansion is still a glob. It also
	// leaves unexpanded the braces that only narrow a wildcard: any after one in the same
	// name, and ranges in later names. afterWildcard says that an earlier name had a wildcard.
	keepsGlobs, afterWildcard bool
}

// parse reads to the end or, within braces, to the next comma or closing brace.
func (s *braceParser) parse(inBraces bool) (w braceExpr) {
	for s.rest != "" {
		if inBraces && strings.ContainsAny(s.rest[:1], ",}") {
			break
		}
		c, length := cutRange(s.rest)
		onlyChooses := s.hasWildcard || s.afterWildcard && length > 0
		keepsAsText := s.keepsGlobs && s.rest[0] == '{' && onlyChooses
		switch {
		case keepsAsText:
			w = w.withText(s.skipBraces())
		case length > 0:
			w, s.rest, s.hasRanges = append(w, bracePart{sequence: c}), s.rest[length:], true
		case s.rest[0] == '{':
			w = append(w, bracePart{choices: s.choices()})
		default:
			w = w.withText(s.text())
		}
	}
	return w
}

// text reads a byte, an escape or a class in brackets.
func (s *braceParser) text() string {
	text := literalStart(s.rest)
	for text[0] == '[' && len(text) < len(s.rest) {
		next := literalStart(s.rest[len(text):])
		if text = s.rest[:len(text)+len(next)]; next == "]" {
			break
		}
	}
	s.rest, s.hasWildcard = s.rest[len(text):], s.hasWildcard || strings.ContainsAny(text[:1], "*?[")
	if s.keepsGlobs {
		return text
	}
	return text[len(text)-1:]
}

// skipBraces returns the next braces as they are written.
func (s *braceParser) skipBraces() string {
	start := s.rest
	s.choices()
	return start[:len(start)-len(s.rest)]
}

func (w braceExpr) withText(text string) braceExpr {
	if last := len(w) - 1; last >= 0 && w[last].text != "" {
		w[last].text += text
		return w
	}
	return append(w, bracePart{text: text})
}

func (s *braceParser) choices() (choices []braceExpr) {
	before, within := s.hasWildcard, s.hasWildcard
	for s.rest != "" && s.rest[0] != '}' {
		s.rest, s.hasWildcard = s.rest[1:], before
		choices = append(choices, s.parse(true))
		within = within || s.hasWildcard
	}
	s.hasWildcard = within
	s.rest = strings.TrimPrefix(s.rest, "}")
	return choices
}

// size returns how many texts w expands to, or some number over maxExpanded.
func (w braceExpr) size() int64 {
	size := int64(1)
	for _, p := range w {
		values := int64(p.sequence.values)
		for _, choice := range p.choices {
			values += choice.size()
		}
		size = min(size*min(max(values, 1), maxExpanded+1), maxExpanded+1)
	}
	return size
}

// texts yields each text that w expands to.
func (w braceExpr) texts(yield func(string) bool) {
	if len(w) == 0 {
		yield("")
		return
	}
	for head := range w[0].texts {
		for tail := range w[1:].texts {
			if !yield(head + tail) {
				return
			}
		}
	}
}

func (p bracePart) texts(yield func(string) bool) {
	if p.text != "" {
		yield(p.text)
	}
	for i := range p.sequence.values {
		if !yield(p.sequence.value(i)) {
			return
		}
	}
	for _, choice := range p.choices {
		for text := range choice.texts {
			if !yield(text) {
				return
			}
		}
	}
}
