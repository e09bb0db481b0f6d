// Package filesize reads a file's size as people and spreadsheets write it:
// 1500, 1,500, 1500.0, 1.5E+03 or 1.5 kB.
//
// It assumes nothing about the text, which may come from a server.
package filesize

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/lazyregexp"
)

// Size is the lengths that a text stands for: one if it is exact, and otherwise all
// that could be rounded to it. The zero value is unknown, and allows any length.
type Size struct{ text string }

// Exact returns the size that allows only that length.
func Exact(length int64) Size { return Size{strconv.FormatInt(length, 10)} }

// Parse refuses a text that is no size, such as a fraction of a byte.
func Parse(text string) (Size, error) {
	text = strings.Join(strings.Fields(text), " ")
	if len(intervalsOf(text)) == 0 {
		return Size{}, fault.Invalid("%.40q is no size; write one such as 1500 or 1.5 kB", text)
	}
	return Size{text}, nil
}

// IsZero reports that the size is unknown.
func (s Size) IsZero() bool { return s.text == "" }

// String returns a text for [Parse], or nothing for the zero value.
func (s Size) String() string { return s.text }

// Allows reports that a file of that length could have this size.
func (s Size) Allows(length int64) bool {
	for _, i := range intervalsOf(s.text) {
		if i.min <= length && length <= i.max {
			return true
		}
	}
	return s.IsZero()
}

// interval includes both of its ends.
type interval struct{ min, max int64 }

// maxText is more than any size takes.
const maxText = 60

// sizePattern matches a number, an exponent, a unit's prefix, and the "i" of a binary unit.
var sizePattern = lazyregexp.New(`(?i)^([\d.,][\d.,'’_ ]*?)(?:e([+-]?\d{1,2}))? ?(?:([kmgtp])(i?))?(?:b|o|bytes?)?$`)

// intervalsOf returns an interval for each way to read text. "1.234 MB" has four, since
// the point may mark thousands, and a megabyte may have 1,048,576 bytes.
func intervalsOf(text string) (intervals []interval) {
	if text == "" || len(text) > maxText {
		return nil
	}
	if length, err := strconv.ParseUint(text, 10, 63); err == nil {
		return []interval{{int64(length), int64(length)}}
	}
	match := sizePattern().FindStringSubmatch(text)
	if match == nil {
		return nil
	}
	numbers, exponent, prefix, isBinary := readNumber(match[1]), match[2], match[3], match[4] != ""
	if exponent == "" && prefix == "" {
		return exactInterval(numbers)
	}
	tens, _ := strconv.Atoi(exponent) // 0 if there is none
	power := float64(unitPower(prefix))
	for _, n := range numbers {
		switch {
		case prefix == "":
			intervals = append(intervals, n.nearest(math.Pow10(tens)))
		case isBinary:
			intervals = append(intervals, n.rounded(math.Pow10(tens)*math.Pow(1024, power)))
		default:
			intervals = append(intervals, n.rounded(math.Pow10(tens)*math.Pow(1024, power)), n.rounded(math.Pow10(tens)*math.Pow(1000, power)))
		}
	}
	return intervals
}

// unitPower returns 0 for bytes, 1 for kilobytes, and so on.
func unitPower(prefix string) int {
	if prefix == "" {
		return 0
	}
	return 1 + strings.Index("kmgtp", strings.ToLower(prefix))
}

// exactInterval takes the first number that is whole, so 1,000 bytes are a thousand and not one.
func exactInterval(numbers []number) []interval {
	for _, n := range numbers {
		length, err := strconv.ParseInt(n.whole, 10, 64)
		if err == nil && strings.Trim(n.fraction, "0") == "" {
			return []interval{{length, length}}
		}
	}
	return nil
}

// number is the digits before and after a decimal point.
type number struct{ whole, fraction string }

var (
	// groupedPattern matches digits in groups of three, or in India's groups of two and three.
	groupedPattern = lazyregexp.New(`^[1-9]\d{0,2}(?:\D\d{2,3})*\D\d{3}$`)
	nonDigit       = lazyregexp.New(`\D`)
)

// readNumber returns text as a whole number and as one with a decimal point or comma, where it can be either.
func readNumber(text string) (numbers []number) {
	if whole, ok := ungroup(text); ok {
		numbers = append(numbers, number{whole: whole})
	}
	point := strings.LastIndexAny(text, ".,")
	if point < 0 {
		return numbers
	}
	whole, ok := ungroup(text[:point])
	fraction := text[point+1:]
	isOnlyPoint := strings.IndexByte(text, text[point]) == point
	if isDecimal := ok && isOnlyPoint && !nonDigit().MatchString(fraction); isDecimal {
		numbers = append(numbers, number{whole, fraction})
	}
	return numbers
}

// ungroup removes the marks between thousands, which must all be the same.
func ungroup(text string) (digits string, ok bool) {
	mark := nonDigit().FindString(text)
	if mark == "" {
		return text, text != ""
	}
	digits = strings.ReplaceAll(text, mark, "")
	return digits, groupedPattern().MatchString(text) && !nonDigit().MatchString(digits)
}

func (n number) times(scale float64) float64 {
	value, _ := strconv.ParseFloat(n.whole+"."+n.fraction, 64) // it has only digits
	return value * scale
}

// nearest returns the lengths that round to n times scale. R and spreadsheets write
// 1e+05 only if the next five digits are zeros.
func (n number) nearest(scale float64) interval {
	value, halfDigit := n.times(scale), math.Pow10(-cmp.Or(len(n.fraction), 5))*scale/2
	return interval{toLength(math.Ceil(value - halfDigit - epsilon)), toLength(math.Floor(value + halfDigit + epsilon))}
}

// rounded returns the lengths that are less than one last digit away from n, in a unit
// of that many bytes. A whole digit is needed because some programs round up, and others down.
func (n number) rounded(unit float64) interval {
	value, lastDigit := n.times(unit), max(1, math.Pow10(-len(n.fraction))*unit)
	least := value - lastDigit
	// File managers show the smallest file as 1 KB, but a short error page must not pass for 1 MB.
	if lastDigit > 1024 && value > 0 {
		least = max(least, value/2-1)
	}
	return interval{toLength(math.Floor(least+epsilon) + 1), toLength(math.Ceil(value+lastDigit-epsilon) - 1)}
}

// epsilon is far less than a byte, and more than the error of the arithmetic.
const epsilon = 0.01

func toLength(value float64) int64 { return int64(min(value, math.MaxInt64/2)) }
