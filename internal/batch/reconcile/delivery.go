package reconcile

import (
	"errors"
	"io"
	"time"

	"github.com/fetch/fetch/internal/base/digest"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/batch"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/download"
	"github.com/fetch/fetch/internal/format/htmlpage"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/internal/stream/resource"
	"github.com/fetch/fetch/internal/upload"
	"github.com/fetch/fetch/schemes"
)

const (
	// An upload to a store holds up to maxParts in memory, and all of them together maxBuffered.
	maxParts    = 40 << 20
	maxBuffered = 96 << 20
)

var errChanged = fault.New(schemes.ErrChanged, "the source changed while it was being copied")

// delivery is the upload of one file, which starts again if its source changes.
type delivery struct {
	*copier
	file *file
	to   *stream.Source
	// given is the time that the copy was to have, and sent how many bytes all attempts took.
	given time.Time
	sent  int64
	// hashers have seen the bytes of a file that is moved.
	hashers []*digest.Verifier
}

func (c *copier) newDelivery(f *file) *delivery {
	return &delivery{copier: c, file: f, to: c.target.transfer(c.target.URL.Join(f.path...))}
}

// attempt looks at the source once more if the copy has the time of its upload, since
// that would hide any change before it. So would the rest of its second, unless a store has it.
func (d *delivery) attempt() {
	if !d.hasTarget() || d.checkDistinct(d.file) != nil {
		return
	}
	size, err := d.send()
	switch {
	case err != nil || d.keptTime(d.to.URL, d.given):
		d.conclude(size, err)
	case d.target.hasKeys():
		d.conclude(size, d.checkSteady())
	default:
		d.submitAt(nextSecond(time.Now()), func() { d.conclude(size, d.checkSteady()) })
	}
}

func (d *delivery) conclude(size int64, err error) {
	if errors.Is(err, schemes.ErrChanged) && d.to.Restart(d.ctx, err, true) == nil {
		d.attempt()
		return
	}
	if err == nil && d.job.Move {
		err = d.verify(size)
	}
	outcome := d.outcome(d.file, download.Saved)
	outcome.Bytes, outcome.Size, outcome.Err = d.sent, size, d.to.Failure("upload", err)
	d.finish(d.file, outcome)
}

func (d *delivery) send() (size int64, err error) {
	if err := d.awaitNextSecond(d.file); err != nil {
		return -1, err
	}
	if d.target.hasKeys() {
		held := int64(maxParts)
		if size := d.file.info.Size; size >= 0 {
			held = min(size, maxParts)
		}
		if err := d.buffers.Acquire(d.ctx, held); err != nil {
			return -1, err
		}
		defer d.buffers.Release(held)
	}
	job := upload.Job{Target: d.to, Progress: d.progress(), ModTime: d.date}
	outcome, err := job.FromResource(d.ctx, d.open)
	d.sent += outcome.Bytes
	return outcome.Size, err
}

func (d *delivery) date(opened schemes.Info) time.Time {
	d.given = timeFor(d.file, opened)
	return d.given
}

func (d *delivery) progress() func(done, size int64) {
	report := d.job.Scope.Progress
	if report == nil {
		return nil
	}
	url := d.to.URL.Redacted()
	return func(done, size int64) { report(batch.Progress{URL: url, Done: done, Size: size}) }
}

func (d *delivery) open() (*resource.Reader, error) {
	f, site := d.file, d.source.Site
	expected, err := d.job.Scope.Checks.Direct(f.url, site.WordOf(d.source.URL))
	if err != nil {
		return nil, err
	}
	use := stream.Use{Judge: expected, Paced: true}
	if !d.job.Scope.AcceptHTML {
		use.Screen = (&htmlpage.Guard{Names: []string{dispatch.BaseName(f.url)}}).Check
	}
	f.changed = d.changeTime(f)
	source := site.Caller.Source(f.url, use)
	r, err := resource.Open(d.ctx, source, resource.Options{Segments: 1, Verify: func(body io.Reader, length int64, confirm func() error) io.Reader {
		return expected.Reader(d.hashing(body), length, confirm)
	}})
	if err != nil {
		return nil, err
	}
	if dispatch.LedToFolder(f.url, r.Info) {
		r.Close()
		return nil, source.Failure("open", schemes.ErrIsDir)
	}
	f.read = source.StampOf(r.Info)
	return r, nil
}

// checkSteady fails only on evidence of a change.
func (d *delivery) checkSteady() error {
	f := d.file
	if changed := d.changeTime(f); !changed.IsZero() {
		return errorIf(!changed.Equal(f.changed), errChanged)
	}
	if f.read.ModTime.IsZero() { // the next run reads it anyway
		return nil
	}
	source := d.source.transfer(f.url)
	info, err := source.Probe(d.ctx)
	if err != nil {
		return nil
	}
	now := source.StampOf(info)
	hasSameTag := now.Tag != "" && now.Tag == f.read.Tag // Apache gives the present for a time that lies ahead
	return errorIf(!hasSameTag && f.read.Superseded(now), errChanged)
}

func errorIf(holds bool, err error) error {
	if holds {
		return err
	}
	return nil
}
