package download

import (
	"cmp"
	"context"
	"io"
	"os"

	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/internal/stream/resource"
	"github.com/fetch/fetch/schemes"
)

// Reading is how a job's bytes go to a caller who takes them in order, and not to a file.
type Reading struct {
	// Segments is as in [resource.Options].
	Segments int
	// KeepsAny puts a file in the cache even if it has no checksum.
	KeepsAny bool
}

// Open reads the job's file from the cache or its places. Bytes that were given cannot be taken
// back, so it spools them first where a judge must see them all, or wrong ones mean trying another place.
func Open(ctx context.Context, job Job, settings *Settings, how Reading) (r *resource.Reader, err error) {
	places := job.places()
	if job.Expected.HasCustomCheck() || len(job.Fallbacks) > 0 && !job.Expected.IsZero() {
		r, err = openSpooled(ctx, job, settings)
		return r, job.Source.Failure("open", err)
	}
	own := job.Source
	err = tryPlaces(ctx, places, settings.Logger, func(place *stream.Source) (err error) {
		job.Source = place
		r, err = openAt(ctx, job, places, settings, how)
		return err
	})
	return r, own.Failure("open", err)
}

// openCached returns nil if the cache lacks the file.
func openCached(ctx context.Context, s *shelf) (r *resource.Reader, err error) {
	found, err := s.find(ctx, func(h hit, file *os.File) error {
		// It is hashed now, while the source can still stand in, and again as it is read.
		content := checksum.Expected{}.With(h.sum(), checksum.Trust{}).Reader(io.NewSectionReader(file, 0, h.Size), h.Size, func() error { return nil })
		r = resource.OfCopy(ctx, s.job.Source, s.describe(h), content, h.Size, func() { file.Close() })
		r.ServedBy = FromCache
		return s.verify(ctx, h, file)
	})
	if !found {
		return nil, err
	}
	return r, nil
}

func openAt(ctx context.Context, job Job, places []*stream.Source, settings *Settings, how Reading) (r *resource.Reader, err error) {
	s := shelfFor(job, places, settings)
	if r, err = openCached(ctx, s); r != nil || err != nil {
		return r, err
	}
	most := settings.maxSegments(job.Source)
	options := resource.Options{Offset: settings.Offset, End: settings.End, Segments: min(how.Segments, most), MaxSegments: most, Verify: job.verified}
	if job.Progress != nil {
		options.Progress = func(done, length int64) { job.Progress(job.Name, done, length) }
	}
	if r, err = resource.Open(ctx, job.Source, options); err != nil {
		return nil, err
	}
	err = job.checkSize(r.Length)
	if job.Listed != nil && dispatch.LedToFolder(job.Source.URL, r.Info) {
		err = schemes.ErrIsDir
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	r.ServedBy = servedBy(job.Source, places)
	if !how.KeepsAny && job.Expected.IsZero() {
		return r, nil
	}
	if draft := s.newDraft(ctx); draft != nil {
		r.Tap(draft, func(stamp version.Stamp) { s.commit(ctx, draft, r.Info, stamp) }, draft.Discard)
	}
	return r, nil
}

// verified is the job's checksums and, for a length that is known only at the end, its size.
func (j Job) verified(body io.Reader, length int64, confirm func() error) io.Reader {
	if j.Size.IsZero() || length >= 0 {
		return j.Expected.Reader(body, length, confirm)
	}
	counted := &io.LimitedReader{R: body, N: stream.Unbounded}
	return j.Expected.Reader(counted, length, func() error { return cmp.Or(confirm(), j.checkSize(stream.Unbounded-counted.N)) })
}

// Matches judges a local file of that size by the job's size, checksums and judges.
func (j Job) Matches(ctx context.Context, file io.ReaderAt, size int64) error {
	if err := j.checkSize(size); err != nil {
		return err
	}
	return newHasher(j.Expected, nil, file).verify(ctx, size)
}
