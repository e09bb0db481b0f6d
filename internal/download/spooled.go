package download

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/fetch/fetch/internal/base/spool"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/disk/partfile"
	"github.com/fetch/fetch/internal/disk/provenance"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/internal/stream/resource"
)

// This file downloads into a spool, for a caller who may read only what is verified.

// openSpooled returns a reader of the job's file once all of it has been verified.
func openSpooled(ctx context.Context, job Job, settings *Settings) (*resource.Reader, error) {
	file, err := spool.New()
	if err != nil {
		return nil, err
	}
	places, draft := job.places(), &spoolDraft{file: file}
	var got Outcome
	err = tryPlaces(ctx, places, settings.Logger, func(place *stream.Source) (err error) {
		job.Source = place
		got, err = spoolAt(ctx, job, places, settings, draft)
		return err
	})
	if err != nil {
		file.Close()
		return nil, err
	}
	r := resource.OfCopy(ctx, job.Source, got.Info, io.NewSectionReader(file, 0, got.Size), got.Size, func() { file.Close() })
	r.ServedBy, r.Verified = got.ServedBy, true
	return r, nil
}

// spoolAt fills the draft from the cache or from the job's source.
func spoolAt(ctx context.Context, job Job, places []*stream.Source, settings *Settings, draft *spoolDraft) (Outcome, error) {
	cached, err := openCached(ctx, shelfFor(job, places, settings))
	if err != nil {
		return Outcome{}, err
	}
	if cached != nil { // it is copied, since the cache's file could change after it was verified
		defer cached.Close()
		size, err := io.Copy(io.NewOffsetWriter(draft.file, 0), struct{ io.Reader }{cached})
		return Outcome{Info: cached.Info, Size: size, ServedBy: FromCache}, err
	}
	d := &download{
		job: job, settings: settings, places: places, source: newSource(job, places, settings),
		target: newTarget(&disk.Folder{Path: os.TempDir()}, job.Name), // only its name is used, in reports
		draft:  draft, spooled: draft,
	}
	err = d.save(ctx)
	return d.outcome, err
}

// spoolDraft is a [draft] that never gets a name. Its record is in memory, so
// that the next place can continue what one has begun. Its maker closes the file.
type spoolDraft struct {
	file   *spool.File
	record partfile.Record
}

// keepOnly drops all but those ranges, as far as the end of the last.
func (s *spoolDraft) keepOnly(have []partfile.Range) error {
	if have == nil {
		s.Discard()
		return s.file.Truncate(0)
	}
	return s.file.Truncate(have[len(have)-1].End)
}

func (s *spoolDraft) ReadAt(p []byte, offset int64) (int, error) { return s.file.ReadAt(p, offset) }

func (s *spoolDraft) Fill(offset int64, content io.WriterTo) (int64, error) {
	return s.file.Fill(offset, content)
}

func (s *spoolDraft) Checkpoint(record partfile.Record) error {
	s.record = record
	return nil
}

func (s *spoolDraft) Record() (partfile.Record, bool) {
	record := s.record
	record.Have = slices.Clone(record.Have) // the caller trims them
	return record, len(record.Have) > 0
}

func (s *spoolDraft) Discard() { s.record = partfile.Record{} }

func (*spoolDraft) Commit(provenance.Origin, partfile.Finish) error { return errors.ErrUnsupported }
func (*spoolDraft) Path() string                                    { return "" }
func (*spoolDraft) Retarget(string)                                 {}
func (*spoolDraft) Close()                                          {}
