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
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/stream/resource"
	"github.com/fetch/fetch/schemes"
)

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
