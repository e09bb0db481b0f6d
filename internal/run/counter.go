package run

import (
	"io/fs"
	"sync"

	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/schemes"
)

// Total adds up files and their sizes. The zero value has no files.
type Total struct {
	files int
	bytes int64
	// unsized counts the files whose sizes were not known when they were added.
	unsized int
}

// Add adds a file of that size, which is -1 if it is unknown.
func (t *Total) Add(size int64) {
	t.files++
	if size < 0 {
		t.unsized++
	} else {
		t.bytes += size
	}
}

// ListedSize returns the size at which to count a listed entry, or -1 if the listing has no exact one.
// A symlink counts as empty until its file is read, so that one symlink does not leave a whole tree without a total.
func ListedSize(info schemes.Info) int64 {
	switch {
	case info.Mode&fs.ModeType != 0:
		return 0
	case transfer.HasExactSize(info):
		return info.Size
	}
	return -1
}

// Counter adds the totals of a call to its progress reports. A planner adds each file as it finds it,
// ends each, and says when there are no more. It is safe for concurrent use, and a nil Counter does nothing.
type Counter struct {
	// mu guards the rest, and every [CountedFile]. It is held during a report, so that reports arrive in the order of their counts.
	mu    sync.Mutex
	found Total
	// expected is nil unless the files were counted ahead of the planner.
	expected   *Total
	isComplete bool
	filesDone  int
	bytesDone  int64
	// last is the latest report that the call's own function got, and report is that function. It is nil until then.
	last   options.Progress
	report func(options.Progress)
}

// NewCounter returns the counter for a call, or nil if the call wants no reports.
func NewCounter(o *options.Options) *Counter {
	if o.Progress == nil {
		return nil
	}
	return new(Counter)
}

// Add counts a file of that size, which is -1 if it is unknown. h has the index and the options of its job.
func (c *Counter) Add(h remote.Handle, size int64) CountedFile {
	if c == nil {
		return CountedFile{}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.found.Add(size)
	return CountedFile{counter: c, options: h.Options, index: h.Index, size: max(size, 0), isUnsized: size < 0}
}

// Found returns the files that have been added so far.
func (c *Counter) Found() Total {
	if c == nil {
		return Total{}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.found
}

// Expect gives the totals before all files are added. [Counter.Complete] replaces them.
func (c *Counter) Expect(total Total) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.expected = &total
}

// Complete says that all files have been added.
func (c *Counter) Complete() {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.isComplete = true
	c.repeatIfOutdated()
}

// withTotals returns p with the counts as they are now.
func (c *Counter) withTotals(p options.Progress) options.Progress {
	p.FilesDone, p.Files, p.BytesDone, p.Bytes = c.filesDone, -1, c.bytesDone, -1
	total := c.found
	if !c.isComplete {
		if c.expected == nil {
			return p
		}
		// The source may have grown since it was counted.
		total = Total{max(total.files, c.expected.files), max(total.bytes, c.expected.bytes), total.unsized + c.expected.unsized}
	}
	if p.Files = total.files; total.unsized == 0 {
		p.Bytes = total.bytes
	}
	return p
}

// repeatIfOutdated sends the call's last report again if all files have ended, and it lacked the final counts. That happens
// if the last file ends before the listing does, or reports to its job's function. It repeats one, since every report is about a file.
func (c *Counter) repeatIfOutdated() {
	hasEnded := c.isComplete && c.filesDone == c.found.files
	if !hasEnded || c.report == nil {
		return
	}
	if final := c.withTotals(c.last); final != c.last {
		c.last = final
		c.report(final)
	}
}

// CountedFile is one file of a [Counter]. The zero value does nothing. It must not be copied once it is in use.
type CountedFile struct {
	counter *Counter
	options *options.Options
	index   int
	// size and done are its shares of the counter's found.bytes and bytesDone.
	size, done          int64
	isUnsized, hasEnded bool
	// latest is nil until its transfer has reported.
	latest *options.Progress
}

// Watch returns the handle for the file's transfer, whose reports are counted and get the totals.
func (f *CountedFile) Watch(h remote.Handle) remote.Handle {
	if f.counter == nil || f.options.Progress == nil {
		return h
	}
	return h.Changed(func(o *options.Options) { o.Progress = f.update })
}

func (f *CountedFile) update(p options.Progress) {
	f.counter.mu.Lock()
	defer f.counter.mu.Unlock()
	if f.hasEnded { // a failed upload may still be reading its source
		return
	}
	if f.latest == nil {
		f.latest = new(options.Progress)
	}
	*f.latest = p
	size := f.size
	if p.Size >= 0 { // the file may have changed since it was listed
		size = p.Size
	}
	f.advance(p.Done, size)
	f.send(p)
}

// advance sets the file's shares of the totals. Its bytes done never fall, and never exceed its size.
func (f *CountedFile) advance(done, size int64) {
	done = max(done, f.done)
	size = max(size, done)
	f.counter.bytesDone += done - f.done
	f.counter.found.bytes += size - f.size
	f.done, f.size = done, size
}

func (f *CountedFile) send(p options.Progress) {
	c, report := f.counter, f.options.Progress
	if report == nil {
		return
	}
	if p = c.withTotals(p); !f.options.IsJobsProgress {
		c.last, c.report = p, report
	}
	report(p)
}

// End counts the file and all its bytes as finished, whatever the result, and sends its last report. Only the first call has an effect.
func (f *CountedFile) End(result transfer.Result) {
	c := f.counter
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if f.hasEnded {
		return
	}
	f.hasEnded = true
	p := f.lastReport(result)
	size := f.size
	if f.isUnsized {
		size = max(size, p.Done)
	}
	f.advance(size, size)
	c.filesDone++
	f.send(p)
	c.repeatIfOutdated()
}

// lastReport keeps the names of the file's earlier reports, since callers use them as keys. A file that failed stays as far as it came.
func (f *CountedFile) lastReport(result transfer.Result) options.Progress {
	p := options.Progress{Index: f.index, URL: result.URL, Path: result.Path, Size: result.Size}
	if f.latest != nil {
		p = *f.latest
	} else if result.Err != nil && p.Size == 0 { // a failure is no evidence of an empty file
		p.Size = -1
	}
	switch {
	case result.Err != nil:
	case result.Size >= 0:
		p.Done, p.Size = result.Size, result.Size
	case p.Size >= 0:
		p.Done = p.Size
	}
	return p
}

// Remove takes back an entry that has proved to be no file of the run. It must come before [Counter.Complete].
func (f *CountedFile) Remove() {
	c := f.counter
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	f.hasEnded = true
	c.found.files--
	c.found.bytes -= f.size - f.done
	if f.isUnsized {
		c.found.unsized--
	}
}
