package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/fetch/fetch"
)

// size is a flag's value in bytes. As in curl and wget, a bare K, M or G counts in 1024s.
type size int64

func (s *size) Type() string   { return "size" }
func (s *size) String() string { return strconv.FormatInt(int64(*s), 10) }

func (s *size) Set(text string) error {
	if strings.ContainsAny(text[max(len(text)-1, 0):], "kKmMgGtT") {
		text += "iB"
	}
	n, err := humanize.ParseBytes(text)
	// The parser would drop a decimal comma, and read 1,5M as 15M.
	if isInRange := n > 0 && n <= math.MaxInt64; err != nil || !isInRange || strings.Contains(text, ",") {
		return errors.New("write a size above 0, such as 800, 64K or 1.5G")
	}
	*s = size(n)
	return nil
}

// duration is a flag's value in seconds, unless it has a unit.
type duration time.Duration

func (d *duration) Type() string { return "time" }

func (d *duration) String() string {
	if *d == 0 {
		return ""
	}
	return time.Duration(*d).String()
}

func (d *duration) Set(text string) error {
	if strings.Trim(text, "0123456789.") == "" {
		text += "s"
	}
	parsed, err := time.ParseDuration(text)
	if err != nil || parsed <= 0 {
		return errors.New("write a time above 0, such as 30, 500ms or 5m")
	}
	*d = duration(parsed)
	return nil
}

// pointInTime is a flag's value that is an age, counted back from now, or a date. A date without a zone is local time.
type pointInTime struct{ time.Time }

var (
	longAge     = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^([0-9]+(?:\.[0-9]+)?)([dw])(.*)$`) })
	dateLayouts = []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly}
)

func (m *pointInTime) Type() string   { return "when" }
func (m *pointInTime) String() string { return formatTime(m.Time) }

func (m *pointInTime) Set(text string) error {
	text = strings.TrimSpace(text)
	if age, ok := parseAge(text); ok {
		m.Time = time.Now().Add(-age)
		return nil
	}
	for _, layout := range dateLayouts {
		date, err := time.ParseInLocation(layout, strings.ToUpper(strings.Replace(text, " ", "T", 1)), time.Local)
		if err == nil && !date.IsZero() {
			m.Time = date
			return nil
		}
	}
	return errors.New("write an age with its unit, such as 90m, 1h, 7d or 2w, or a date, such as 2026-01-31 or 2026-01-31T18:00")
}

// parseAge adds days and weeks to Go's durations. A capital M is refused, since other tools take it for months.
func parseAge(text string) (age time.Duration, ok bool) {
	if strings.Contains(text, "M") {
		return 0, false
	}
	text = strings.ToLower(text)
	if parts := longAge().FindStringSubmatch(text); parts != nil {
		units, _ := strconv.ParseFloat(parts[1], 64) // the pattern has checked it
		hoursEach := map[string]float64{"d": 24, "w": 7 * 24}[parts[2]]
		text = fmt.Sprintf("%fh%s", units*hoursEach, parts[3])
	}
	age, err := time.ParseDuration(text)
	return age, err == nil && age >= 0
}

// count is a flag's value that is a whole number, no smaller than least.
type count struct {
	value *int
	least int
}

func (c count) Type() string   { return "count" }
func (c count) String() string { return strconv.Itoa(*c.value) }

func (c count) Set(text string) error {
	n, err := strconv.ParseInt(text, 10, 31)
	if err != nil || int(n) < c.least {
		return fmt.Errorf("write a whole number, %d or more", c.least)
	}
	*c.value = int(n)
	return nil
}

// byteRange is the value of --range. A length of 0 means the rest of the file.
type byteRange struct{ offset, length int64 }

func (s *byteRange) Type() string   { return "range" }
func (s *byteRange) String() string { return "" }

func (s *byteRange) Set(text string) error {
	from, to, found := strings.Cut(text, "-")
	first, firstErr := strconv.ParseUint(from, 10, 62)
	last, lastErr := strconv.ParseUint(to, 10, 62)
	hasValidEnd := to == "" || lastErr == nil && last >= first
	if !found || firstErr != nil || !hasValidEnd {
		return errors.New("write the first and last byte, as in 0-99, or 100- for the rest")
	}
	*s = byteRange{offset: int64(first)}
	if to != "" {
		s.length = int64(last - first + 1)
	}
	return nil
}

func (s *byteRange) option() fetch.Option { return fetch.WithRange(s.offset, s.length) }

// shard is the value of --shard.
type shard struct{ index, count int }

func (s *shard) Type() string   { return "shard" }
func (s *shard) String() string { return "" }

func (s *shard) Set(text string) error {
	before, after, _ := strings.Cut(text, "/")
	index, indexErr := strconv.Atoi(before)
	count, countErr := strconv.Atoi(after)
	isInRange := index >= 0 && index < count
	if indexErr != nil || countErr != nil || !isInRange {
		return errors.New("write I/N with I counting from 0, as in 0/4 to 3/4")
	}
	*s = shard{index, count}
	return nil
}

func (s *shard) option() fetch.Option { return fetch.WithShard(s.index, s.count) }

// columns is the value of --column, which is written ROLE=HEADING.
type columns struct{ fetch.Columns }

func (c *columns) Type() string   { return "column" }
func (c *columns) String() string { return "" }

func (c *columns) Set(text string) error {
	role, heading, found := strings.Cut(text, "=")
	column := map[string]*string{"url": &c.URL, "name": &c.Name, "size": &c.Size, "checksum": &c.Checksum}[strings.ToLower(role)]
	if !found || column == nil {
		return errors.New("write url, name, size or checksum, then = and a heading, or nothing to leave it unread")
	}
	heading = cmp.Or(heading, "-")
	if *column != "" && *column != heading {
		return fmt.Errorf("the %s can be taken from only one column", strings.ToLower(role))
	}
	*column = heading
	return nil
}

// once wraps a flag's value, and refuses a second value that differs from the first.
type once struct {
	pflag.Value
	first *string
}

func (o *once) Set(text string) error {
	if o.first != nil && *o.first != text {
		return errors.New("it can be given only once")
	}
	o.first = &text
	return o.Value.Set(text)
}
