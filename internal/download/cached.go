package download

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filemode"
	"github.com/fetch/fetch/internal/base/identity"
	"github.com/fetch/fetch/internal/base/pause"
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
	return keyOf(version.Shareable(place.URL), s.Settings)
}

func (s *shelf) pins() (pins []string) {
	for _, sum := range s.job.Expected.Sums() {
		pins = append(pins, sum.String())
	}
	return pins
}

// find gives each hit to take, which must verify the bytes that it will use, until one is right.
// The file is the taker's if it succeeds.
func (s *shelf) find(ctx context.Context, take func(hit, *os.File) error) (found bool, err error) {
	for _, h := range s.hits(ctx) {
		file, err := s.Cache.Open(h.Note)
		if err != nil {
			continue
		}
		err = s.offer(h, file, take)
		if err == nil {
			return true, nil
		}
		file.Close()
		switch {
		case errors.Is(err, errDamaged):
			s.Logger.WarnContext(ctx, "dropped a damaged file from the cache", "url", s.job.Source.URL.Redacted())
			s.Cache.Drop(h.Note)
		case !errors.Is(err, checksum.ErrMismatch):
			return false, err
		}
	}
	return false, nil
}

var errDamaged = errors.New("the cache's file is not the one that it is named for")

// offer goes by the file's own size, so that a damaged note costs no good file.
func (s *shelf) offer(h hit, file *os.File, take func(hit, *os.File) error) error {
	info, err := file.Stat()
	if err != nil {
		return errDamaged
	}
	h.Size = info.Size()
	if err := cmp.Or(s.job.checkSize(h.Size), s.job.Source.CheckSize(h.Size)); err != nil {
		return checksum.ErrMismatch // the source is to say whether it is so
	}
	return take(h, file)
}

// verify judges content by its note, and then by the job.
func (s *shelf) verify(ctx context.Context, note hit, content io.ReaderAt) error {
	own := note.sum()
	err := newHasher(s.job.Expected.With(own, checksum.Trust{}), nil, content).verify(ctx, note.Size)
	if err == nil || ctx.Err() != nil {
		return err
	}
	byNoteAlone := newHasher(checksum.Expected{}.With(own, checksum.Trust{}), nil, content).verify(ctx, note.Size)
	if byNoteAlone != nil {
		return cmp.Or(ctx.Err(), errDamaged)
	}
	return err
}

func (s *shelf) describe(note hit) schemes.Info {
	u, mode := s.job.Source.URL, note.Mode.Perm()
	if mode == 0 && filemode.AreExact(u) {
		mode = filemode.Private // the source has a mode, and the note lacks it
	}
	return schemes.Info{URL: u.WithoutUser(), Name: note.Name, Size: note.Size, Mode: mode, ModTime: note.Version.ModTime, MediaType: note.MediaType}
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

// commit keeps what the job's source has just given, for whoever it gave it to.
func (s *shelf) commit(ctx context.Context, draft *cache.Draft, info schemes.Info, stamp version.Stamp) {
	id := s.job.Source.Identity()
	note := cache.Note{Version: stamp, Name: info.Name, MediaType: info.MediaType, Mode: info.Mode.Perm(), LoginKnown: !id.HasSession()}
	s.commitFor(ctx, &id, draft, note)
}

// commitFor takes nil for an identity that is not known. The file then serves only offline.
func (s *shelf) commitFor(ctx context.Context, id *identity.Identity, draft *cache.Draft, note cache.Note) {
	owner := cache.Someone
	var err error
	if id != nil {
		owner, err = s.Cache.NewOwner(*id)
	}
	if err == nil {
		err = draft.Commit(owner, s.keyOf(s.job.Source), s.pins(), note)
	}
	if err != nil {
		s.warn(ctx, err)
	}
}

// keep copies a download that has been verified.
func (s *shelf) keep(ctx context.Context, content io.ReaderAt, size int64, info schemes.Info, stamp version.Stamp) {
	if s != nil && !s.job.Expected.IsZero() {
		s.copyIn(ctx, content, size, func(draft *cache.Draft) { s.commit(ctx, draft, info, stamp) })
	}
}

func (s *shelf) copyIn(ctx context.Context, content io.ReaderAt, size int64, commit func(*cache.Draft)) {
	draft := s.newDraft(ctx)
	if draft == nil {
		return
	}
	defer draft.Discard()
	if _, err := io.Copy(draft, pause.UntilDone(ctx, io.NewSectionReader(content, 0, size))); err != nil {
		s.warn(ctx, err)
		return
	}
	commit(draft)
}

func (s *shelf) warn(ctx context.Context, err error) {
	s.Logger.WarnContext(ctx, "not kept in the cache: "+err.Error(), "url", s.job.Source.URL.Redacted())
}

func (d *download) shelf() *shelf { return shelfFor(d.job, d.places, d.settings) }

func (d *download) saveFromCache(ctx context.Context) (served bool, err error) {
	s := d.shelf()
	return s.find(ctx, func(h hit, file *os.File) error {
		if d.draft != nil || d.old.isProtected() { // a wrong hit must cost no part, and cause no conflict
			if err := s.verify(ctx, h, file); err != nil {
				return err
			}
		}
		before := d.outcome.Info
		d.outcome.Info = s.describe(h) // the copy takes its mode from this
		err := d.commitCopy(ctx, s, h, file)
		if err == nil {
			d.outcome.ServedBy = FromCache
			return file.Close()
		}
		d.outcome.Info = before
		d.discardDraft()
		if errors.Is(err, errDiffers) {
			return conflict(d.target.path(), d.permission())
		}
		return err
	})
}

// commitCopy verifies the copy, since the original could change in between.
func (d *download) commitCopy(ctx context.Context, s *shelf, h hit, file *os.File) error {
	if err := d.prepareDraft(-1, nil); err != nil { // room that is set aside would keep the disk from sharing blocks
		return err
	}
	copied, err := d.draft.Fill(0, file)
	if err != nil {
		return fault.Local(err)
	}
	h.Size = copied
	if err := s.verify(ctx, h, d.draft); err != nil {
		return err
	}
	own := d.source.key
	defer func() { d.source.key = own }()
	d.source.key = keyOf(version.Unsigned(h.place.URL), d.settings) // the file's origin is the place that gave it
	return d.commit(ctx, h.Version, h.Size, false)
}

// checkWithinReach is for a dry run, which would not meet the refusal otherwise.
func (d *download) checkWithinReach(ctx context.Context) error {
	if d.job.Source.IsBlockedOffline() && len(d.shelf().hits(ctx)) == 0 {
		return dispatch.ErrOffline
	}
	return nil
}

// cacheKept adds a file that was in place, if it came from this source: any other could
// let a new URL with a forgotten, old checksum pass.
func (d *download) cacheKept(ctx context.Context) {
	s := d.shelf()
	if s == nil || s.DryRun || d.job.Expected.IsZero() || !d.old.ours || d.old.noted.Source != d.source.key {
		return
	}
	for _, owner := range []cache.Owner{cache.Everyone, cache.Someone} {
		if note, found := s.Cache.Find(owner, s.keyOf(d.job.Source), append(s.pins(), "")[0]); found && s.Cache.Has(note) {
			return
		}
	}
	var id *identity.Identity
	if before, isWhole := d.job.Source.IdentityBefore(); isWhole {
		id = &before
	}
	if file, err := d.target.folder.Open(d.target.file); err == nil {
		defer file.Close()
		size := d.old.info.Size()
		note := cache.Note{Version: version.Stamp{Size: size, ModTime: d.old.noted.Version.ModTime}}
		if filemode.AreExact(d.job.Source.URL) {
			note.Mode = d.old.info.Mode() & filemode.Owner // the rest may have been granted here
		}
		s.copyIn(ctx, file, size, func(draft *cache.Draft) { s.commitFor(ctx, id, draft, note) })
	}
}
