package download

import (
	"context"
	"errors"
	"fmt"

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

// attempt is one try at filling a draft with one version of the file, and committing it.
type attempt struct {
	source *Source
	dest   Destination
	// oneConnection forbids splitting the file into segments.
	oneConnection bool

	received int64
	// resumed says that it set out to continue an earlier run's part, and joined that it used more than one response.
	resumed, joined bool
	// lastSaved is the last byte of the earlier run's part, or nil.
	lastSaved *savedByte
}

func (a *attempt) run(ctx context.Context) error {
	earlier := a.source.resumableRecord(a.dest.Draft())
	if a.resumed = earlier != nil; a.resumed {
		a.lastSaved = lastByteOf(a.dest.Draft())
	}
	first, have, err := a.source.open(ctx, earlier)
	if err != nil {
		return err
	}
	defer first.Close()
	a.resumed = have != nil // the server may have started again by itself
	work := a.newWork(first, have)
	if err := a.source.file.CheckSize(work.length); err != nil {
		return err
	}
	if work.draft, err = a.dest.Prepare(first.Info, work.length, have); err != nil {
		return err
	}
	work.hasher = a.hasherFor(work, work.length)

	before := work.plan.Done()
	a.joined, err = fill(ctx, work, first)
	first.Close() // revalidating may need its connection slot
	a.received = work.plan.Done() - before
	if err == nil {
		err = a.finish(ctx, work, first)
	}
	return a.keepOrDiscard(work, err)
}

func (a *attempt) newWork(first *stream.Stream, have []partfile.Range) *work {
	s, o := a.source, a.source.file.Options
	most := s.maxSegments()
	w := &work{
		source: s.Stream, mirrors: s.laterMirrors(), key: s.Key(), stamp: first.Stamp, length: first.Length(),
		segments: s.segments(), maxSegments: most, progress: s.file.OnProgress,
		rangeOrDecoded: o.IsRangeOrDecoded(), resumable: first.Joinable() && !o.IsRangeOrDecoded(),
	}
	if have != nil {
		w.length = first.Stamp.Size
	}
	end := w.length
	if end < 0 {
		end = stream.Unbounded
	}
	w.plan = segment.NewPlan(end, have)
	wantsSeveral := !a.oneConnection && w.segments != 1 && most > 1
	isAllowed := wantsSeveral && !w.rangeOrDecoded && s.Stream.Rate == nil
	w.splittable = isAllowed && first.Splittable() && w.length >= 2*segment.MinShare
	return w
}

// hasherFor returns nil if there is neither a checksum nor a digest to verify the draft by.
func (a *attempt) hasherFor(w *work, size int64) *hasher {
	var stored *digest.Verifier
	if a.source.span.IsWhole() {
		stored = w.stamp.Digest.NewVerifier(size)
	}
	expected := a.source.file.Expected
	if expected.IsZero() && stored == nil {
		return nil
	}
	return newHasher(expected, stored, w.draft)
}

// finish verifies the filled draft, adds it to the cache, and commits it.
func (a *attempt) finish(ctx context.Context, w *work, first *stream.Stream) error {
	size := w.plan.Done()
	// If an earlier run's part was complete, the reply with its last byte has shown the version after all else was
	// read. That byte itself was read later than the reply's header, so it must equal the one that was saved.
	if wasComplete := a.resumed && a.received == 1 && a.lastSaved != nil && a.lastSaved.offset == size-1; wasComplete {
		if !a.lastSaved.isIn(w.draft) {
			return fault.New(schemes.ErrChanged, "the source has changed since the part from an earlier run was saved")
		}
		first.IsRevalidated = true
	}
	if err := a.verify(ctx, w, first); err != nil {
		return err
	}
	a.source.cache().addDownload(ctx, w.draft, size, first.Info, w.stamp)
	return a.dest.Commit(ctx, Complete{Key: w.key, Version: w.stamp, Size: size, Resumed: a.resumed})
}

// verify revalidates the source, and then checks the draft's size, checksums and digest.
// The source comes first, since a change would explain a mismatch.
func (a *attempt) verify(ctx context.Context, w *work, first *stream.Stream) error {
	file, size := a.source.file, w.plan.Done()
	if err := first.Revalidate(ctx, a.joined); err != nil {
		return err
	}
	if w.length < 0 && w.stamp.Digest.NeedsSize() {
		w.hasher = a.hasherFor(w, size)
	}
	if err := file.CheckSize(size); err != nil || w.hasher == nil {
		return err
	}
	err := w.hasher.verifyWithNotice(ctx, size, file.Logger, a.dest.Path)
	coding := first.Info.Header.Get("Content-Encoding")
	isEncoded := coding != "" && !file.Options.Decode
	failsChecksum := errors.Is(err, checksum.ErrMismatch) && w.hasher.verifier.Verify() != nil
	if isEncoded && failsChecksum {
		return fault.New(fault.Decompress, "%w; the server marked the file as %s-encoded", err, coding)
	}
	return err
}

// keepOrDiscard deals with the draft of an attempt that ended in err, and returns the error to report.
func (a *attempt) keepOrDiscard(w *work, err error) error {
	isWhole := errors.Is(err, ErrRefused) || errors.Is(err, stream.ErrNotRevalidated)
	switch {
	case err == nil, a.dest.Draft() == nil:
	case w.plan.Done() == 0:
		a.dest.Discard()
	case isWhole: // it is kept even if no later run could use it, since the source may be readable only once
		_ = w.checkpoint() // without its record, the part is whole all the same
		return fmt.Errorf("%w; the whole download is kept as %s", err, w.draft.Path())
	case isWrongBytes(err), !w.resumable:
		a.dest.Discard()
	case w.checkpoint() != nil:
		if _, recordedEarlier := w.draft.Record(); !recordedEarlier {
			a.dest.Discard()
		}
	}
	return err
}
