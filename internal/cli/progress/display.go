package progress

import (
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

// bars keeps a line of the terminal for each row.
type bars struct {
	out io.Writer
	// screen is nil until there is a row.
	screen *mpb.Progress
	lines  []*mpb.Bar
	// rows are read by the screen's goroutines.
	rows atomic.Pointer[[]row]
}

// Bars returns the display for a terminal.
func Bars(out io.Writer) Display { return &bars{out: out} }

func (b *bars) show(rows []row, _ time.Duration) {
	b.rows.Store(&rows)
	if b.screen == nil && len(rows) > 0 {
		b.screen = mpb.New(mpb.WithOutput(b.out), mpb.WithAutoRefresh(), mpb.WithRefreshRate(frameInterval))
	}
	for i := len(b.lines); i < len(rows); i++ {
		line, err := b.screen.Add(0, b.filler(i), mpb.BarFillerTrim())
		if err != nil { // the terminal is gone
			return
		}
		b.lines = append(b.lines, line)
	}
	for _, line := range b.lines[len(rows):] {
		line.Abort(true)
	}
	b.lines = b.lines[:len(rows)]
}

// filler returns the function that draws row i. It leaves the last column empty, since some terminals wrap there.
func (b *bars) filler(i int) mpb.BarFillerFunc {
	return func(w io.Writer, line decor.Statistics) (err error) {
		if rows := *b.rows.Load(); i < len(rows) {
			_, err = io.WriteString(w, layOut(rows, i, max(line.AvailableWidth-1, 0)))
		}
		return err
	}
}

func (b *bars) printAbove(line string) bool {
	if b.screen == nil {
		return false
	}
	_, err := io.WriteString(b.screen, line)
	return err == nil
}

func (b *bars) close() {
	b.show(nil, 0)
	if b.screen != nil {
		b.screen.Wait()
	}
}

// The gap between lines starts at the first of these, and doubles up to the second.
const firstGap, longestGap = 5 * time.Second, 30 * time.Second

// lines prints the first row now and then.
type lines struct {
	out      io.Writer
	gap, due time.Duration
}

// Lines returns the display for a log.
func Lines(out io.Writer) Display { return &lines{out: out, gap: firstGap, due: firstGap} }

func (l *lines) show(rows []row, elapsed time.Duration) {
	if elapsed < l.due || len(rows) == 0 {
		return
	}
	fmt.Fprintf(l.out, "%s: %s\n", rows[0].name, strings.TrimSpace(rows[0].captions[0]))
	l.gap = min(2*l.gap, longestGap)
	l.due = elapsed + l.gap
}

func (*lines) printAbove(string) bool { return false }
func (*lines) close()                 {}
