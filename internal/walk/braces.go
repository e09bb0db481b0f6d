package walk

import (
	"fmt"
	"iter"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
)

const (
	// maxSpelled is the most URLs that braces may stand for.
	maxSpelled = 10_000_000
	// maxAlternatives is the most values of braces beside a wildcard, each of which is tried on every name.
	maxAlternatives = 10_000
)

var countPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\{(?:(\d+)\.\.(\d+)|([a-z])\.\.([a-z])|([A-Z])\.\.([A-Z]))(?:\.\.(\d+))?\}`)
})

// count is a range such as {008..011}, {a..f} or {0..100..10}.
type count struct {
	first, step, values int
	// format spells a value.
	format string
}

// cutCount returns the count with which glob starts, and its length there, or 0.
func cutCount(glob string) (c count, length int) {
	match := countPattern().FindStringSubmatch(glob)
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
	c.values = min(max(last-first, first-last)/c.step, maxSpelled) + 1
	if first == tooLarge || last == tooLarge {
		c.values = maxSpelled + 1
	}
	if last < first {
		c.step = -c.step
	}
	return c, len(match[0])
}

const tooLarge = math.MaxInt

// number gives tooLarge for more digits than fit, and 0 for none.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

func isPadded(digits string) bool { return len(digits) > 1 && digits[0] == '0' }

func (c count) value(i int) string { return fmt.Sprintf(c.format, c.first+i*c.step) }

// spellCounts turns each count into alternatives, for a glob that is matched against a listing.
func spellCounts(glob string) (string, error) {
	var spelled strings.Builder
	for glob != "" {
		c, length := cutCount(glob)
		if length == 0 {
			length = len(literalStart(glob))
			spelled.WriteString(glob[:length])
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
		spelled.WriteString("{" + strings.Join(values, ",") + "}")
		glob = glob[length:]
	}
	return spelled.String(), nil
}

// literalStart returns the first byte of glob, or two if it is an escape.
func literalStart(glob string) string {
	if glob[0] == '\\' && len(glob) > 1 {
		return glob[:2]
	}
	return glob[:1]
}

// word is a glob without wildcards: pieces, one after the other.
type word []piece

// piece is a text, a count, or a choice of words.
type piece struct {
	text    string
	count   count
	choices []word
}

// speller reads words from a valid glob.
type speller struct {
	rest                   string
	hasWildcard, hasCounts bool
	// keepsGlobs makes the texts globs, with their escapes, and with the braces that only choose
	// among a wildcard's matches: any after it in a name, and counts in the names that follow.
	keepsGlobs, afterWildcard bool
}

// word reads to the end or, within braces, to the next comma or closing brace.
func (s *speller) word(inBraces bool) (w word) {
	for s.rest != "" {
		if inBraces && strings.ContainsAny(s.rest[:1], ",}") {
			break
		}
		c, length := cutCount(s.rest)
		onlyChooses := s.hasWildcard || s.afterWildcard && length > 0
		keepsBraces := s.keepsGlobs && s.rest[0] == '{' && onlyChooses
		switch {
		case keepsBraces:
			w = w.withText(s.skipBraces())
		case length > 0:
			w, s.rest, s.hasCounts = append(w, piece{count: c}), s.rest[length:], true
		case s.rest[0] == '{':
			w = append(w, piece{choices: s.choices()})
		default:
			w = w.withText(s.text())
		}
	}
	return w
}

// text reads a byte, an escape or a class in brackets.
func (s *speller) text() string {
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
func (s *speller) skipBraces() string {
	start := s.rest
	s.choices()
	return start[:len(start)-len(s.rest)]
}

func (w word) withText(text string) word {
	if last := len(w) - 1; last >= 0 && w[last].text != "" {
		w[last].text += text
		return w
	}
	return append(w, piece{text: text})
}

func (s *speller) choices() (choices []word) {
	before, within := s.hasWildcard, s.hasWildcard
	for s.rest != "" && s.rest[0] != '}' {
		s.rest, s.hasWildcard = s.rest[1:], before
		choices = append(choices, s.word(true))
		within = within || s.hasWildcard
	}
	s.hasWildcard = within
	s.rest = strings.TrimPrefix(s.rest, "}")
	return choices
}

// size returns how many texts w stands for, or some number over maxSpelled.
func (w word) size() int64 {
	size := int64(1)
	for _, p := range w {
		values := int64(p.count.values)
		for _, choice := range p.choices {
			values += choice.size()
		}
		size = min(size*min(max(values, 1), maxSpelled+1), maxSpelled+1)
	}
	return size
}

// texts yields each text that w stands for.
func (w word) texts() iter.Seq[string] {
	return func(yield func(string) bool) {
		if len(w) == 0 {
			yield("")
			return
		}
		for head := range w[0].texts {
			for tail := range w[1:].texts() {
				if !yield(head + tail) {
					return
				}
			}
		}
	}
}

func (p piece) texts(yield func(string) bool) {
	if p.text != "" {
		yield(p.text)
	}
	for i := range p.count.values {
		if !yield(p.count.value(i)) {
			return
		}
	}
	for _, choice := range p.choices {
		for text := range choice.texts() {
			if !yield(text) {
				return
			}
		}
	}
}
