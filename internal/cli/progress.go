package cli

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/mattn/go-runewidth"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/base/printable"
)

const (
	frame = 150 * time.Millisecond
	// A transfer that ends sooner than this never gets a bar.
	barDelay  = 300 * time.Millisecond
	maxBars   = 4
	nameWidth = 22
	// A rate is taken over about this long.
	rateWindow = 3 * time.Second
)

// progress draws a bar for each of a few transfers and, in a batch, one for the
// total. Transfers only note their counts, and a ticker does the drawing.
type progress struct {
	out   io.Writer
	batch bool
	stop  chan struct{}
	drawn sync.WaitGroup

	// mu guards the fields below, and their meters. A bar reads only its caption,
	// which is atomic.
	mu             sync.Mutex
	bars           *mpb.Progress
	active         map[string]*meter
	shown          int
	total          meter // of bytes
	files, planned int
}

// meter is one bar's state.
type meter struct {
	name       string
	done, size int64
	began      time.Time
	samples    []sample
	bar        *mpb.Bar
	caption    atomic.Pointer[string]
}

type sample struct {
	at   time.Time
	done int64
}

func newProgress(out io.Writer, batch bool) *progress {
	p := &progress{out: out, batch: batch, stop: make(chan struct{}), active: map[string]*meter{}}
	p.total.name, p.total.began = "total", time.Now()
	p.drawn.Go(func() {
		ticker := time.NewTicker(frame)
		defer ticker.Stop()
		for {
			select {
			case now := <-ticker.C:
				p.draw(now)
			case <-p.stop:
				return
			}
		}
	})
	return p
}

func (p *progress) expect(files int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.planned = files
}

func (p *progress) update(event fetch.Progress) {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := cmp.Or(event.Path, event.URL)
	m := p.active[key]
	if m == nil {
		// An earlier run's bytes come with the first event, and are no part of the rate.
		m = &meter{name: filepath.Base(key), done: event.Done, began: time.Now()}
		m.samples = []sample{{m.began, m.done}}
		p.active[key] = m
	}
	p.total.done += max(event.Done-m.done, 0)
	m.done, m.size = event.Done, event.Size
}

// finish removes a transfer's bar, or all of them.
func (p *progress) finish(result fetch.Result, all bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if result.Status != fetch.Deleted {
		p.files++
	}
	p.remove(result.Path)
	p.remove(result.URL)
	if all {
		for key := range p.active {
			p.remove(key)
		}
	}
}

func (p *progress) remove(key string) {
	if m := p.active[key]; m != nil && m.bar != nil {
		m.bar.Abort(true)
		p.shown--
	}
	delete(p.active, key)
}

func (p *progress) draw(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.batch && now.Sub(p.total.began) >= barDelay {
		caption := fmt.Sprintf("%d files", p.files)
		if p.planned > 0 {
			caption = fmt.Sprintf("%d/%d files", p.files, p.planned)
		}
		p.show(&p.total, int64(p.files), int64(p.planned), fmt.Sprintf("%s  %s  %s", caption, humanize.IBytes(uint64(p.total.done)), formatRate(p.total.rate(now))))
	}
	for _, m := range p.active {
		if m.bar == nil {
			if p.shown == maxBars || now.Sub(m.began) < barDelay {
				continue
			}
			p.shown++
		}
		p.show(m, m.done, m.size, m.describe(now))
	}
}

func (p *progress) show(m *meter, done, size int64, caption string) {
	m.caption.Store(new(fmt.Sprintf(" %-42s", caption)))
	if p.bars == nil {
		p.bars = mpb.New(mpb.WithOutput(p.out), mpb.WithAutoRefresh(), mpb.WithRefreshRate(frame))
	}
	if m.bar == nil {
		name := runewidth.FillRight(runewidth.Truncate(printable.Line(m.name), nameWidth, "…"), nameWidth)
		m.bar = p.bars.AddBar(0, mpb.PrependDecorators(decor.Name(name)),
			mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return *m.caption.Load() })))
	}
	if size > 0 {
		m.bar.SetTotal(size, false)
		m.bar.SetCurrent(done)
	}
}

func (m *meter) describe(now time.Time) string {
	rate, done := m.rate(now), humanize.IBytes(uint64(m.done))
	if m.size < 0 {
		return done + "  " + formatRate(rate)
	}
	text := done + "/" + humanize.IBytes(uint64(m.size)) + "  " + formatRate(rate)
	if seconds := float64(m.size-m.done) / rate; rate > 0 && seconds < 100*time.Hour.Seconds() {
		text += "  " + (time.Duration(seconds+1) * time.Second).String() + " left"
	}
	return text
}

func (m *meter) rate(now time.Time) float64 {
	if len(m.samples) == 0 {
		m.samples = []sample{{at: m.began}}
	}
	for m.samples = append(m.samples, sample{now, m.done}); now.Sub(m.samples[1].at) > rateWindow; {
		m.samples = m.samples[1:]
	}
	return float64(m.done-m.samples[0].done) / now.Sub(m.samples[0].at).Seconds()
}

// printAbove reports false if there are no bars to keep clear of.
func (p *progress) printAbove(line string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bars == nil {
		return false
	}
	_, err := io.WriteString(p.bars, line)
	return err == nil
}

func (p *progress) close() {
	close(p.stop)
	p.drawn.Wait()
	p.finish(fetch.Result{}, true)
	if p.total.bar != nil {
		p.total.bar.Abort(true)
	}
	if p.bars != nil {
		p.bars.Wait()
	}
}
