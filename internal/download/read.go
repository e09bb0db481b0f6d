package download

import (
	"context"
	"io"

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
		Offset: s.span.Offset, End: s.span.End, Segments: s.segments(1), MaxSegments: s.maxSegments(),
		Verify: s.verifiedReader, Progress: file.OnProgress,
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

// verifiedReader applies the file's checksums to body and, if its length is known only at the end, the file's size.
func (s *Source) verifiedReader(body io.Reader, length int64, revalidate func() error) io.Reader {
	file := s.file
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
