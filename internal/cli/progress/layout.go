package progress

import (
	"strings"

	"github.com/mattn/go-runewidth"
)

const (
	unknown = -1.0
	// A caption is shortened to leave a name this much, or half the line.
	nameRoom = 30
	minGauge = 8
)

// row is one line of progress.
type row struct {
	name     string
	isFile   bool
	fraction float64
	// captions are versions of one caption, from the longest to the shortest.
	captions []string
}

// layOut returns the i-th of rows in at most width columns.
func layOut(rows []row, i, width int) string {
	r := rows[i]
	var longest int
	var others []string
	for j, other := range rows {
		longest = max(longest, runewidth.StringWidth(other.name))
		if j != i && other.isFile {
			others = append(others, other.name)
		}
	}
	needed := min(runewidth.StringWidth(r.name), nameRoom, width/2)
	var caption string
	for _, candidate := range r.captions {
		if needed+1+len(candidate) <= width {
			caption = " " + candidate
			break
		}
	}
	room := width - len(caption)
	nameWidth := min(longest, room)
	name := runewidth.FillRight(shorten(r.name, others, nameWidth), nameWidth)
	return strings.TrimRight(name+gauge(r.fraction, room-nameWidth)+caption, " ")
}

func gauge(fraction float64, width int) string {
	if width < minGauge || fraction == unknown {
		return ""
	}
	inner := width - len(" []")
	filled := int(fraction * float64(inner))
	return " [" + strings.Repeat("=", filled) + strings.Repeat("-", inner-filled) + "]"
}

// shorten cuts name to width. It keeps the two ends if those distinguish it from the other names,
// and otherwise the part where it first differs from the most similar one.
func shorten(name string, others []string, width int) string {
	excess := runewidth.StringWidth(name) - width
	if excess <= 0 || width < 3 {
		return runewidth.Truncate(name, width, "")
	}
	var shared string
	for _, other := range others {
		if prefix := commonPrefix(name, other); len(prefix) > len(shared) {
			shared = prefix
		}
	}
	head, at := width/3, runewidth.StringWidth(shared)
	tailStart := head + excess + 1
	if at < head || at >= tailStart {
		return runewidth.Truncate(name, head, "") + "…" + runewidth.TruncateLeft(name, tailStart, "")
	}
	start := min(max(at-head, 0), excess+1)
	return runewidth.Truncate("…"+runewidth.TruncateLeft(name, start, ""), width, "…")
}

func commonPrefix(a, b string) string {
	for i, r := range a {
		if !strings.HasPrefix(b[i:], string(r)) {
			return a[:i]
		}
	}
	return a
}
