package download

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/disk/cache"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/schemes"
)

// FromCache stands where a place's URL would, for a file that the cache gave.
const FromCache = "cache"

// shelf is the cache as one job sees it. A nil one has nothing, and keeps nothing.
type shelf struct {
	*Settings
	job    Job
	places []*stream.Source
}

// shelfFor returns nil unless the job is about a whole file as it is now.
func shelfFor(job Job, places []*stream.Source, settings *Settings) *shelf {
	if settings.Cache == nil || settings.partial() || job.Conditional {
		return nil
	}
	return &shelf{settings, job, places}
}

func (s *shelf) keyOf(place *stream.Source) string {
	return keyOf(version.Unsigned(place.URL), s.Settings)
}

func (s *shelf) pins() (pins []string) {
	for _, sum := range s.job.Expected.Sums() {
		pins = append(pins, sum.String())
	}
	return pins
}

// candidates returns the notes that could be of the job's file. Without a checksum, its server must vouch for one.
func (s *shelf) candidates(ctx context.Context) (notes []cache.Note) {
	if s.job.Expected.IsZero() {
		source := s.job.Source
		note, found := s.Cache.Find(s.keyOf(source), "")
		if !found || !s.Cache.Has(note) {
			return nil
		}
		info, err := source.Probe(ctx)
		if err != nil || !note.Version.Vouches(source.StampOf(info)) {
			return nil
		}
		return []cache.Note{note}
	}
	for _, place := range s.places {
		for _, pin := range append(s.pins(), "") {
			note, found := s.Cache.Find(s.keyOf(place), pin)
			isNew := !slices.ContainsFunc(notes, func(other cache.Note) bool { return other.SHA256 == note.SHA256 })
			if found && isNew && place.IsAllowed() {
				notes = append(notes, note)
			}
		}
	}
	return notes
}

// find gives each candidate to take, which must verify the bytes that it will use, until one is right.
// The file is the taker's if it succeeds.
func (s *shelf) find(ctx context.Context, take func(cache.Note, *os.File) error) (found bool, err error) {
	if s == nil {
		return false, nil
	}
	for _, note := range s.candidates(ctx) {
		file, err := s.Cache.Open(note)
		if err != nil {
			continue
		}
		err = s.offer(note, file, take)
		if err == nil {
			return true, nil
		}
		file.Close()
		switch {
		case errors.Is(err, errDamaged):
			s.Logger.WarnContext(ctx, "dropped a damaged file from the cache", "url", s.job.Source.URL.Redacted())
			s.Cache.Drop(note)
		case !errors.Is(err, checksum.ErrMismatch):
			return false, err
		}
	}
	return false, nil
}

var errDamaged = errors.New("the cache's file is not the one that it is named for")

func (s *shelf) offer(note cache.Note, file *os.File, take func(cache.Note, *os.File) error) error {
	info, err := file.Stat()
	switch {
	case err != nil, info.Size() != note.Size:
		return errDamaged
	case s.job.checkSize(note.Size) != nil:
		return checksum.ErrMismatch
	}
	if err := s.job.Source.CheckSize(note.Size); err != nil {
		return err
	}
	return take(note, file)
}

// verify judges content by its note, and then by the job.
func (s *shelf) verify(ctx context.Context, note cache.Note, content io.ReaderAt) error {
	own, _ := checksum.Parse("sha256:" + note.SHA256) // the cache has checked its form
	err := newHasher(s.job.Expected.With(own, checksum.Trust{}), nil, content).verify(ctx, note.Size)
	if err == nil || ctx.Err() != nil {
		return err
	}
	whole := sha256.New()
	if _, readErr := io.Copy(whole, io.NewSectionReader(content, 0, note.Size)); readErr != nil || own.Verify(whole) != nil {
		return errDamaged
	}
	return err
}

func (s *shelf) describe(note cache.Note) schemes.Info {
	return schemes.Info{URL: s.job.Source.URL.WithoutUser(), Name: note.Name, Size: note.Size, ModTime: note.Version.ModTime, MediaType: note.MediaType}
}

// newDraft returns nil if what the job's source gives is not to be kept, or cannot be.
func (s *shelf) newDraft(ctx context.Context) *cache.Draft {
	if s == nil || !dispatch.IsRemote(s.job.Source.URL) {
		return nil
	}
	draft, err := s.Cache.NewDraft()
	if err != nil {
		s.warn(ctx, err)
		return nil
	}
	return draft
}

func (s *shelf) commit(ctx context.Context, draft *cache.Draft, info schemes.Info, stamp version.Stamp) {
	err := draft.Commit(s.keyOf(s.job.Source), s.pins(), cache.Note{Version: stamp, Name: info.Name, MediaType: info.MediaType})
	if err != nil {
		s.warn(ctx, err)
	}
}

// keep copies a file that has been verified.
func (s *shelf) keep(ctx context.Context, content io.ReaderAt, size int64, info schemes.Info, stamp version.Stamp) {
	if s == nil || s.job.Expected.IsZero() {
		return
	}
	draft := s.newDraft(ctx)
	if draft == nil {
		return
	}
	defer draft.Discard()
	if _, err := io.Copy(draft, io.NewSectionReader(content, 0, size)); err != nil {
		s.warn(ctx, err)
		return
	}
	s.commit(ctx, draft, info, stamp)
}

func (s *shelf) warn(ctx context.Context, err error) {
	s.Logger.WarnContext(ctx, "not kept in the cache: "+err.Error(), "url", s.job.Source.URL.Redacted())
}

func (d *download) shelf() *shelf { return shelfFor(d.job, d.places, d.settings) }

// saveFromCache verifies the copy and not the original, which could change in between.
func (d *download) saveFromCache(ctx context.Context) (served bool, err error) {
	s := d.shelf()
	return s.find(ctx, func(note cache.Note, file *os.File) error {
		if d.old.isProtected() && note.Size != d.old.info.Size() {
			return conflict(d.target.path(), d.permission())
		}
		err := d.prepareDraft(-1, nil) // room that is set aside would keep the disk from sharing blocks
		if err == nil {
			_, err = d.draft.Fill(0, file)
			err = fault.Local(err)
		}
		if err == nil {
			err = s.verify(ctx, note, d.draft)
		}
		if err == nil {
			err = d.commit(ctx, note.Version, note.Size, false)
		}
		if err != nil {
			d.discardDraft()
		}
		if errors.Is(err, errDiffers) {
			return conflict(d.target.path(), d.permission())
		}
		if err == nil {
			d.outcome.ServedBy, d.outcome.Info = FromCache, s.describe(note)
			file.Close()
		}
		return err
	})
}

// cacheKept adds a file that was in place, if it came from this source: any other could
// let a new URL with a forgotten, old checksum pass.
func (d *download) cacheKept(ctx context.Context) {
	s := d.shelf()
	if s == nil || s.DryRun || d.job.Expected.IsZero() || !d.old.ours || d.old.noted.Source != d.source.key {
		return
	}
	note, found := s.Cache.Find(d.source.key, append(s.pins(), "")[0])
	if found && s.Cache.Has(note) {
		return
	}
	if file, err := d.target.folder.Open(d.target.file); err == nil {
		defer file.Close()
		size := d.old.info.Size()
		s.keep(ctx, file, size, schemes.Info{}, version.Stamp{Size: size, ModTime: d.old.noted.Version.ModTime})
	}
}
