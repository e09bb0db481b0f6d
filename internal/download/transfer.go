package download

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/fetch/fetch/internal/base/digest"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/disk/partfile"
	"github.com/fetch/fetch/internal/download/segment"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/schemes"
)

// Below this size, hashing in parallel costs more than it saves.
const smallFile = 1 << 20

// pieces says where the bytes of one transfer came from.
type pieces struct {
	// earlierRun says that it set out to continue a part, and joined that it
	// used more than one response.
	earlierRun, joined bool
}

// save transfers the file, starting again on one fresh stream when its parts
// turn out not to belong together.
func (d *download) save(ctx context.Context) error {
	for restarted := false; ; restarted = true {
		from, err := d.transfer(ctx, restarted)
		if !isRefuted(err) {
			return err
		}
		d.discardDraft()
		// A checksum that one whole response fails is a verdict on the source.
		if errors.Is(err, checksum.ErrMismatch) && (!from.joined || restarted) {
			return err
		}
		// An earlier run's part is no failure of this run's attempts.
		if err := d.job.Source.Restart(ctx, causeOf(err), !from.earlierRun); err != nil {
			return err
		}
	}
}

// isRefuted reports that the bytes so far are of no use to anyone.
func isRefuted(err error) bool {
	return errors.Is(err, schemes.ErrChanged) || errors.Is(err, checksum.ErrMismatch)
}

// causeOf returns what to report of a refutation, if starting again does not help.
func causeOf(refutation error) error {
	if unjoinable, ok := errors.AsType[*stream.UnjoinableError](refutation); ok {
		return unjoinable.Cut
	}
	return refutation
}

// transfer is one try at filling the draft with one version, and committing it.
func (d *download) transfer(ctx context.Context, alone bool) (pieces, error) {
	earlier := d.source.earlierRun(d.draft)
	from := pieces{earlierRun: earlier != nil}
	first, have, err := d.source.open(ctx, earlier)
	if err != nil {
		return from, err
	}
	defer first.Close()
	from.earlierRun = have != nil // the server may have started again by itself
	work := d.newAssignment(first, have, alone)
	if d.old.isProtected() && work.length >= 0 && work.length != d.old.info.Size() {
		d.outcome.Size = d.old.info.Size()
		return from, conflict(d.target.path(), d.permission())
	}
	if err := d.job.checkSize(work.length); err != nil {
		return from, err
	}
	d.outcome.Size, d.outcome.Info = work.length, first.Info
	if err := d.prepare(work.length, have); err != nil {
		return from, err
	}
	work.draft = d.draft
	work.hasher = d.hasherFor(work.stamp.Digest, work.length)

	before := work.plan.Done()
	from.joined, err = fill(ctx, work, first)
	first.Close() // revalidating may need its place at the host
	d.outcome.Bytes += work.plan.Done() - before
	if err == nil {
		if err := d.screenNamedByServer(work, first.Info); err != nil {
			d.discardDraft()
			return from, err
		}
		// The request for the last byte of an earlier run's part has shown its version already.
		first.IsRevalidated = have != nil && work.plan.Done()-before == 1
		err = d.verify(ctx, work, first, from.joined)
	}
	if err == nil {
		d.outcome.ServedBy = servedBy(d.job.Source, d.places)
		d.shelf().keep(ctx, d.draft, work.plan.Done(), first.Info, work.stamp)
		err = d.finish(ctx, work, have != nil)
	}
	switch {
	case errors.Is(err, errDiffers):
		d.outcome.Size = d.old.info.Size()
		err = d.setAside(work, conflict(d.target.path(), d.permission()))
	case errors.Is(err, stream.ErrNotRevalidated):
		err = d.setAside(work, err)
	case err != nil && !isRefuted(err):
		d.suspend(work)
	}
	return from, err
}

// prepare readies the draft for a file of that length, of which it has those ranges.
func (d *download) prepare(length int64, have []partfile.Range) error {
	if d.spooled == nil {
		return d.prepareDraft(length, have)
	}
	d.draft = d.spooled
	return d.spooled.keepOnly(have)
}

// finish takes a draft that is complete and verified.
func (d *download) finish(ctx context.Context, work *assignment, resumed bool) error {
	if d.spooled == nil {
		return d.commit(ctx, work.stamp, work.plan.Done(), resumed)
	}
	d.outcome.Size = work.plan.Done()
	return nil
}

func (d *download) newAssignment(first *stream.Stream, have []partfile.Range, alone bool) *assignment {
	s := d.settings
	most := s.maxSegments(d.job.Source)
	work := &assignment{
		source: d.job.Source, others: d.laterPlaces(), key: d.source.key, stamp: first.Stamp, length: first.Length(),
		segments: min(s.Segments, most), maxSegments: most,
		partial: s.partial(), resumable: first.Joinable() && !s.partial(),
	}
	if have != nil {
		work.length = first.Stamp.Size
	}
	end := work.length
	if end < 0 {
		end = stream.Unbounded
	}
	work.plan = segment.NewPlan(end, have)
	allowed := !alone && !s.partial() && s.Segments != 1 && most > 1 && d.job.Source.Rate == nil
	work.splittable = allowed && first.Splittable() && work.length >= 2*segment.MinShare
	if d.job.Progress != nil {
		work.progress = func(done int64) { d.job.Progress(d.target.name, done, work.length) }
	}
	return work
}

// screenNamedByServer screens a response again that named its own file, since
// the file that it would replace was not known the first time.
func (d *download) screenNamedByServer(work *assignment, info schemes.Info) error {
	if d.job.Settle == nil || d.old == nil || d.job.Source.HasChecksum {
		return nil
	}
	return d.job.Source.CheckContent(info, io.NewSectionReader(d.draft, 0, work.plan.Done()))
}

// hasherFor returns nil if nothing will judge the draft.
func (d *download) hasherFor(stated digest.Digest, size int64) *hasher {
	var stored *digest.Verifier
	if d.source.span.IsWhole() {
		stored = stated.NewVerifier(size)
	}
	if d.job.Expected.IsZero() && stored == nil {
		return nil
	}
	return newHasher(d.job.Expected, stored, d.draft)
}

// verify holds the source to its version, unless a checksum will judge, and then the
// filled draft to its checksums and digest. A change would explain a mismatch.
func (d *download) verify(ctx context.Context, work *assignment, first *stream.Stream, joined bool) error {
	if work.length < 0 && work.stamp.Digest.NeedsSize() {
		work.hasher = d.hasherFor(work.stamp.Digest, work.plan.Done())
	}
	err := cmp.Or(first.Revalidate(ctx, joined), d.job.checkSize(work.plan.Done()))
	if err != nil || work.hasher == nil {
		return err
	}
	err = d.hashAll(ctx, work.hasher, work.plan.Done())
	coding := first.Info.Header.Get("Content-Encoding")
	mayWantDecoding := coding != "" && !d.settings.Decoded && work.hasher.verifier.Verify() != nil
	if errors.Is(err, checksum.ErrMismatch) && mayWantDecoding {
		return fault.New(fault.Decompress, "%w; the server marked the file as %s-encoded", err, coding)
	}
	return err
}

// setAside keeps a whole download that may not take its name, even if no later
// run could use it: the source may have been one that can be read only once.
func (d *download) setAside(work *assignment, refusal error) error {
	if work.plan.Done() == 0 {
		d.discardDraft()
		return refusal
	}
	_ = work.checkpoint() // without its record, the part is whole all the same
	return fmt.Errorf("%w; the whole download is kept as %s", refusal, d.draft.Path())
}

// suspend keeps the draft for a later run, if that could use it.
func (d *download) suspend(work *assignment) {
	if !work.resumable || work.plan.Done() == 0 {
		d.discardDraft()
		return
	}
	if work.checkpoint() == nil {
		return
	}
	if _, recordedEarlier := d.draft.Record(); !recordedEarlier {
		d.discardDraft()
	}
}
