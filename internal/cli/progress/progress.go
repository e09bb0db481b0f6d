// Package progress shows how far transfers have come: as bars on a terminal, or as a line now and then.
//
// It may assume that all else on the terminal is written by [Tracker.PrintAbove].
package progress

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/fetch/fetch"
)

const (
	frameInterval = 150 * time.Millisecond
	// A transfer that ends sooner than this never gets a row.
	rowDelay = 300 * time.Millisecond
	maxRows  = 4
	// A wait is shown once it has lasted this long.
	waitDelay = time.Second
)

// Display shows rows. Only one goroutine uses it at a time.
type Display interface {
	// show is called for each frame. In a batch, the total comes first.
	show(rows []row, elapsed time.Duration)
	printAbove(line string) bool
	close()
}

// Tracker follows the progress of transfers. They only record their counts, and a ticker does the drawing. It is safe for concurrent use.
type Tracker struct {
	batch bool
	stop  chan struct{}
	drawn sync.WaitGroup

	// mu guards the fields below, and their meters.
	mu      sync.Mutex
	display Display
	active  map[string]*meter
	// totals is the latest report, and finished follows its BytesDone.
	totals   fetch.Progress
	finished meter
	// moved counts the bytes that this run has transferred or hashed, for the speed.
	moved meter
	// countsResults says that the totals of the reports are not those of the batch.
	countsResults bool
	// idleSince is when the last transfer ended.
	idleSince time.Time
}

// Start returns a tracker that draws until it is closed.
func Start(display Display, batch bool) *Tracker {
	now := time.Now()
	t := &Tracker{
		display: display, batch: batch, stop: make(chan struct{}), active: map[string]*meter{}, idleSince: now,
		totals: fetch.Progress{Files: -1, Bytes: -1}, finished: newMeter("", 0, now), moved: newMeter("", 0, now),
	}
	t.drawn.Go(func() {
		ticker := time.NewTicker(frameInterval)
		defer ticker.Stop()
		for {
			select {
			case now := <-ticker.C:
				t.draw(now)
			case <-t.stop:
				return
			}
		}
	})
	return t
}

// CountResults makes the total a count of the results. It is for a batch that makes no reports, or is many calls about one file each.
func (t *Tracker) CountResults() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.countsResults = true
}

// Update records a report. Pass it to [fetch.WithProgress].
func (t *Tracker) Update(event fetch.Progress) {
	t.mu.Lock()
	defer t.mu.Unlock()
	key := cmp.Or(event.Path, event.URL)
	if t.batch && !t.countsResults {
		// The second case is a last report that is repeated with the final totals.
		hasEnded := event.FilesDone > t.totals.FilesDone || event.FilesDone == event.Files
		if t.totals = event; hasEnded {
			delete(t.active, key)
			return
		}
	}
	m := t.active[key]
	if m == nil {
		// An earlier run's bytes come with the first event, and are no part of the rate.
		m = new(newMeter(key, event.Done, time.Now()))
		t.active[key] = m
	}
	t.moved.done += max(event.Done-m.done, 0)
	m.done, m.size = event.Done, event.Size
}

// Finish removes a transfer's row, if no last report has.
func (t *Tracker) Finish(result fetch.Result) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.countsResults {
		t.totals.FilesDone++
	}
	delete(t.active, result.Path)
	delete(t.active, result.URL)
	if !t.batch || t.countsResults {
		clear(t.active)
		t.idleSince = time.Now()
	}
}

func (t *Tracker) draw(now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	elapsed := now.Sub(t.moved.began)
	var rows []row
	switch idle := now.Sub(t.idleSince); {
	case t.batch && elapsed >= rowDelay:
		rows = append(rows, t.totalRow(now))
	case !t.batch && len(t.active) == 0 && idle >= waitDelay:
		rows = append(rows, row{name: "waiting", fraction: unknown, captions: []string{idle.Truncate(time.Second).String() + " so far"}})
	}
	oldest := slices.SortedFunc(maps.Values(t.active), func(a, b *meter) int { return cmp.Or(a.began.Compare(b.began), cmp.Compare(a.key, b.key)) })
	oldest = slices.DeleteFunc(oldest, func(m *meter) bool { return now.Sub(m.began) < rowDelay })
	oldest = oldest[:min(len(oldest), maxRows)]
	for _, m := range oldest {
		rows = append(rows, m.row(now, oldest))
	}
	t.display.show(rows, elapsed)
}

// PrintAbove prints line above the bars. If there are none, it prints nothing and returns false.
func (t *Tracker) PrintAbove(line string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.display.printAbove(line)
}

// Close removes the bars.
func (t *Tracker) Close() {
	close(t.stop)
	t.drawn.Wait()
	t.display.close()
}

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
