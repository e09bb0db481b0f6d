package download

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/disk/partfile"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/dispatch/hostlimit"
	"github.com/fetch/fetch/internal/download/segment"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/schemes"
)

const (
	// Below this size, reserving space and hashing in parallel cost more than they save.
	smallFile = 1 << 20
	// From this size, a connection of its own repays its handshake: HTTP/2's
	// framing and flow control cost speed on a single large stream.
	hugeFile = 128 << 20
)

// transfer is one try at filling the part file with one version.
type transfer struct {
	*download
	// alone forbids segments.
	alone   bool
	resumed bool
	// joined says that the bytes came from more than one response.
	joined atomic.Bool

	stamp  version.Stamp
	info   schemes.Info
	length int64 // of the file, or -1
	plan   *segment.Plan
	hasher *hasher
	grew   chan struct{}

	// resumable says that a later run could use the part.
	resumable bool
	// helpers are the goroutines that must end before the part is touched.
	helpers sync.WaitGroup
	fail    context.CancelCauseFunc
	crew    crew
}

func (t *transfer) run(ctx context.Context) error {
	first, have, err := t.open(ctx)
	if err != nil {
		return err
	}
	defer first.Close()
	if err := t.prepare(first, have); err != nil {
		return err
	}
	before := t.plan.Done()
	err = t.fill(ctx, first)
	t.Bytes += t.plan.Done() - before
	if err == nil {
		first.Close() // its place at the host may be the only one
		err = first.Confirm(ctx, t.joined.Load())
	}
	if err == nil {
		err = t.verify(ctx)
	}
	if err == nil {
		err = t.commit(ctx)
	}
	if err != nil && !errors.Is(err, schemes.ErrChanged) && !errors.Is(err, checksum.ErrMismatch) {
		t.suspend()
	}
	return err
}

// open returns the first stream, and the ranges that the part file has of its version.
func (t *transfer) open(ctx context.Context) (*stream.Stream, []partfile.Range, error) {
	span := stream.Span{Offset: t.Offset, End: t.End}
	have, pin := t.earlierRun()
	if pin != nil {
		t.closeOpened()
		t.resumed, span.Pin = true, pin
		if have[0].Offset == 0 {
			span.Offset = have[0].End
		}
	}
	first := t.opened
	if t.opened = nil; first == nil {
		var err error
		if first, err = t.Source.Open(ctx, span); err != nil {
			return nil, nil, err
		}
	}
	if t.resumed && first.Rewind() {
		t.resumed, have = false, nil
	}
	err := t.checkIsFile(first.Info)
	if err == nil && t.resumed {
		err = t.Source.CheckSize(first.Stamp.Size)
	}
	if err != nil {
		first.Close()
		return nil, nil, err
	}
	if first.Shared && first.Splittable() && first.Length() >= hugeFile && t.Source.Rate == nil {
		span.Pin, span.Admission, span.Exclusive = &first.Stamp, hostlimit.Spare, true
		if own, err := t.Source.Open(ctx, span); err == nil {
			first.Close()
			own.Lead()
			first = own
		}
	}
	return first, have, nil
}

// earlierRun returns what an earlier run left of this source, if that is usable.
func (d *download) earlierRun() ([]partfile.Range, *version.Stamp) {
	if d.part == nil || d.partial() {
		return nil, nil
	}
	record, ok := d.part.Record()
	if !ok || record.Source != d.key || !record.Version.Provable() && !d.Source.Judged {
		return nil, nil
	}
	// Even a complete part must be shown to be the present version, so its
	// last byte is always asked for.
	have := record.Have
	if last := &have[len(have)-1]; last.End == record.Version.Size || record.Version.Size < 0 {
		if last.End--; last.End == last.Offset {
			have = have[:len(have)-1]
		}
	}
	if len(have) == 0 {
		return nil, nil
	}
	return have, &record.Version
}

func (d *download) checkIsFile(info schemes.Info) error {
	if info.Mode.IsDir() || d.Listed != nil && dispatch.LedToFolder(d.Source.URL, info) {
		return schemes.ErrIsDir
	}
	return nil
}

func (t *transfer) prepare(first *stream.Stream, have []partfile.Range) (err error) {
	t.stamp, t.info, t.length = first.Stamp, first.Info, first.Length()
	t.resumable = first.Joinable() && !t.partial()
	if t.resumed {
		t.length = t.stamp.Size
		t.joined.Store(true)
	}
	t.Size = t.length
	if t.part != nil {
		t.part.Conceal(t.old.info)
	}
	switch {
	case t.part == nil:
		t.part, err = partfile.Create(t.Folder, t.file, t.old.info)
	case !t.resumed:
		err = t.part.Reset()
	case t.length < 0:
		// Nothing past the record is trusted, and the new end may come sooner.
		err = t.part.Truncate(have[len(have)-1].End)
	}
	if err == nil && t.length >= smallFile && !t.resumed {
		if err = t.part.Reserve(t.length); err != nil {
			t.part.Discard()
		}
	}
	if err != nil {
		return err
	}
	if t.length < 0 {
		t.plan = segment.NewPlan(stream.Unbounded, have)
	} else {
		t.plan = segment.NewPlan(t.length, have)
	}
	if !t.Expected.IsZero() {
		t.hasher = newHasher(t.Expected, t.part)
	}
	return nil
}

// fill writes the missing bytes. A small file that arrives at once needs none
// of the helpers, so they start only after a first tick.
func (t *transfer) fill(parent context.Context, first *stream.Stream) error {
	ctx, fail := context.WithCancelCause(parent)
	t.fail = fail
	t.report()
	if t.hasher != nil && (t.length < 0 || t.length >= smallFile) {
		t.grew = make(chan struct{}, 1)
		t.helpers.Go(func() { t.hasher.follow(ctx, t.grew, t.plan.Prefix) })
	}
	err := t.lead(ctx, first)
	interrupted := ctx.Err() != nil
	fail(nil)
	t.helpers.Wait()
	// A spare's verdict counts even if it came with the file's last byte.
	if interrupted && (err != nil || parent.Err() == nil) {
		return cmp.Or(parent.Err(), context.Cause(ctx))
	}
	return err
}

func (t *transfer) report() {
	if t.Progress != nil {
		t.Progress(t.plan.Done(), t.length)
	}
}

func (t *transfer) verify(ctx context.Context) error {
	if t.hasher == nil {
		return nil
	}
	err := t.hasher.verify(ctx, t.plan.Done())
	if coding := t.info.Header.Get("Content-Encoding"); errors.Is(err, checksum.ErrMismatch) && coding != "" && !t.Decoded {
		return fmt.Errorf("%w; the server marked the file as %s-encoded, so try --compressed", err, coding)
	}
	return err
}

// suspend keeps the part for a later run, if that could use it.
func (t *transfer) suspend() {
	if !t.resumable || t.plan.Done() == 0 {
		t.part.Discard()
	} else if t.checkpoint() != nil {
		if _, earlier := t.part.Record(); !earlier {
			t.part.Discard()
		}
	}
}
