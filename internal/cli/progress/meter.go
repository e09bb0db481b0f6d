package progress

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/fetch/fetch/internal/base/printable"
)

// A rate is taken over about this long.
const rateWindow = 3 * time.Second

// meter counts the bytes of one transfer, and measures its rate.
type meter struct {
	// key is its path or its URL.
	key        string
	done, size int64
	began      time.Time
	samples    []sample
}

type sample struct {
	at   time.Time
	done int64
}

func newMeter(key string, done int64, now time.Time) meter {
	return meter{key: key, done: done, began: now, samples: []sample{{now, done}}}
}

func (m *meter) rate(now time.Time) float64 {
	m.samples = append(m.samples, sample{now, m.done})
	for now.Sub(m.samples[1].at) > rateWindow {
		m.samples = m.samples[1:]
	}
	return float64(m.done-m.samples[0].done) / now.Sub(m.samples[0].at).Seconds()
}

// row returns the transfer's row. Its name is the base name, or the whole path if another row shown has the same base name.
func (m *meter) row(now time.Time, shown []*meter) row {
	name := filepath.Base(m.key)
	if slices.ContainsFunc(shown, func(other *meter) bool { return other != m && filepath.Base(other.key) == name }) {
		name = m.key
	}
	rate, done := m.rate(now), humanize.IBytes(uint64(m.done))
	r := row{name: printable.Line(name), isFile: true, fraction: unknown, captions: []string{caption(wide, done, Rate(rate)), caption(0, done, Rate(rate)), done}}
	if m.size <= 0 {
		return r
	}
	r.fraction = min(float64(m.done)/float64(m.size), 1)
	percent, left := fmt.Sprintf("%3d%%", int(100*r.fraction)), timeLeft(float64(m.size-m.done)/rate)
	r.captions = []string{caption(wide, done+"/"+humanize.IBytes(uint64(m.size)), Rate(rate), left), caption(narrow, percent, Rate(rate), left), percent}
	return r
}

// Captions are padded to these widths, so that a bar does not jump as the figures change.
const wide, narrow = 40, 27

func caption(width int, parts ...string) string {
	return fmt.Sprintf("%-*s", width, strings.TrimSpace(strings.Join(parts, "  ")))
}

// timeLeft formats the time left, or returns "" if it is unknown or too long to mean anything.
func timeLeft(seconds float64) string {
	if seconds > 0 && seconds < 100*time.Hour.Seconds() {
		return (time.Duration(seconds+1) * time.Second).String() + " left"
	}
	return ""
}

// Rate formats a number of bytes per second.
func Rate(bytesPerSecond float64) string {
	return humanize.IBytes(uint64(max(bytesPerSecond, 0))) + "/s"
}
