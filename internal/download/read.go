package download

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/spool"
	"github.com/fetch/fetch/internal/disk/partfile"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/internal/stream/resource"
	"github.com/fetch/fetch/schemes"
)

// Open returns a reader of the file, from the cache or from the first source that works. Bytes that a caller has
// read cannot be taken back, so it spools the file first if a custom check needs all of it, or if wrong bytes mean trying a mirror.
func Open(ctx context.Context, file *remote.File) (r *resource.Reader, err error) {
	mayNeedMirror := len(file.Mirrors) > 0 && !file.Expected.IsZero()
	if file.Expected.HasCustomCheck() || mayNeedMirror {
		return openSpooled(ctx, file)
	}
	err = TrySources(ctx, "open", file, func(s *Source) (err error) {
		if r, err = s.cache().open(ctx); r == nil && err == nil {
			r, err = s.openReader(ctx)
		}
		return err
	})
	return r, err
}

// openReader reads the file from this source, and adds it to the cache as it goes if it belongs there.
func (s *Source) openReader(ctx context.Context) (*resource.Reader, error) {
	file := s.file
	r, err := resource.Open(ctx, s.Stream, resource.Options{
		Offset: s.span.Offset, End: s.span.End, Last: s.span.Last,
		Segments: s.segments(), MaxSegments: s.maxSegments(), SplitOnlyIfFar: file.Options.Segments == nil,
		Verifier: fileVerifier{file}, Progress: file.OnProgress,
	})
	if err != nil {
		return nil, err
	}
	err = file.CheckSize(r.Length)
	if file.Listed != nil && dispatch.LedToFolder(s.Stream.URL, r.Info) {
		err = schemes.ErrIsDir
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	r.ServedBy = s.servedBy()
	if file.Options.KeepInCache || !file.Expected.IsZero() {
		s.cache().addWhileReading(ctx, r)
	}
	return r, nil
}

// fileVerifier applies a file's checksums to a body and, if its length is known only at the end, the file's size.
type fileVerifier struct{ file *remote.File }

func (v fileVerifier) Reader(body io.Reader, length int64, revalidate func() error) io.Reader {
	file := v.file
	if file.Size.IsZero() || length >= 0 {
		return file.Expected.Reader(body, length, revalidate)
	}
	counted := &io.LimitedReader{R: body, N: stream.Unbounded}
	return file.Expected.Reader(counted, length, func() error {
		if err := revalidate(); err != nil {
			return err
		}
		return file.CheckSize(stream.Unbounded - counted.N)
	})
}

// openSpooled downloads the file into a temporary one, and returns a reader once all of it is verified.
func openSpooled(ctx context.Context, file *remote.File) (r *resource.Reader, err error) {
	temporary, err := spool.New()
	if err != nil {
		return nil, fault.Before("open", file.URL, err)
	}
	dest := &spooled{File: temporary}
	err = TrySources(ctx, "open", file, func(s *Source) error {
		result, err := s.Save(ctx, dest)
		if err == nil {
			r = resource.OfCopy(ctx, s.Stream, dest.info, io.NewSectionReader(temporary, 0, dest.size), dest.size, func() { temporary.Close() })
			r.ServedBy, r.Verified = result.ServedBy, true
		}
		return err
	})
	if err != nil {
		temporary.Close()
	}
	return r, err
}

// spooled is a [Destination] that is its own [Draft], in a temporary file that never gets a name.
// Its record is in memory, so that a mirror can continue what another source has begun.
type spooled struct {
	*spool.File
	record partfile.Record
	info   schemes.Info
	size   int64
}

func (s *spooled) Path() string { return filepath.Join(os.TempDir(), s.info.Name) }

func (s *spooled) Draft() Draft { return s }

func (s *spooled) Prepare(info schemes.Info, _ int64, have []partfile.Range) (Draft, error) {
	s.info = info
	if have == nil {
		s.Discard()
		return s, s.Truncate(0)
	}
	return s, s.Truncate(have[len(have)-1].End)
}

func (s *spooled) Commit(_ context.Context, file Complete) error {
	s.size = file.Size
	return nil
}

func (s *spooled) Discard() { s.record = partfile.Record{} }

func (s *spooled) Checkpoint(record partfile.Record) error {
	s.record = record
	return nil
}

func (s *spooled) Record() (partfile.Record, bool) {
	record := s.record
	record.Have = slices.Clone(record.Have) // the caller trims them
	return record, len(record.Have) > 0
}
