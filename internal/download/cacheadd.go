package download

import (
	"context"
	"io"
	"io/fs"
	"os"

	"github.com/fetch/fetch/internal/base/filemode"
	"github.com/fetch/fetch/internal/base/identity"
	"github.com/fetch/fetch/internal/base/pause"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/disk/cache"
	"github.com/fetch/fetch/internal/disk/provenance"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/stream/resource"
	"github.com/fetch/fetch/schemes"
)

// This file adds files to the cache. A failure to do so is only a warning.

// addDownload copies a verified download into the cache, if it has a checksum.
func (c *cacheView) addDownload(ctx context.Context, content io.ReaderAt, size int64, info schemes.Info, stamp version.Stamp) {
	if c != nil && !c.file.Expected.IsZero() {
		c.copyIn(ctx, content, size, func(draft *cache.Draft) { c.commitFetched(ctx, draft, info, stamp) })
	}
}

// addWhileReading copies what r gives into the cache, and keeps it if r is read to its end.
func (c *cacheView) addWhileReading(ctx context.Context, r *resource.Reader) {
	if draft := c.newDraft(ctx); draft != nil {
		r.Tap(draft, func(stamp version.Stamp) { c.commitFetched(ctx, draft, r.Info, stamp) }, draft.Discard)
	}
}

// CacheExisting adds a local file that matches its checksum to the cache, if origin says that it came from
// this source. Any other file could let a new URL pass with an old checksum that someone forgot to update.
func (s *Source) CacheExisting(ctx context.Context, origin provenance.Origin, open func() (*os.File, error), mode fs.FileMode) {
	c := s.cache()
	isVerifiedCopy := !s.file.Expected.IsZero() && origin.Source == s.Key
	if c == nil || !isVerifiedCopy {
		return
	}
	for _, owner := range []cache.Owner{cache.Everyone, cache.Someone} {
		if note, found := c.Find(owner, cacheKey(s.Stream), append(c.checksums(), "")[0]); found && c.Has(note) {
			return
		}
	}
	local, err := open()
	if err != nil {
		return
	}
	defer local.Close()
	var id *identity.Identity
	if before, isWhole := s.Stream.IdentityBefore(); isWhole {
		id = &before
	}
	note := cache.Note{Version: version.Stamp{Size: origin.Size, ModTime: origin.Version.ModTime}}
	if filemode.AreExact(s.Stream.URL) {
		note.Mode = mode & filemode.Owner // the other permissions may have been granted locally
	}
	c.copyIn(ctx, local, origin.Size, func(draft *cache.Draft) { c.commit(ctx, id, draft, note) })
}

func (c *cacheView) copyIn(ctx context.Context, content io.ReaderAt, size int64, commit func(*cache.Draft)) {
	draft := c.newDraft(ctx)
	if draft == nil {
		return
	}
	defer draft.Discard()
	if _, err := io.Copy(draft, pause.UntilDone(ctx, io.NewSectionReader(content, 0, size))); err != nil {
		c.warn(ctx, err)
		return
	}
	commit(draft)
}

// newDraft returns nil if the source is local, and so not worth caching, or if the cache cannot be written.
func (c *cacheView) newDraft(ctx context.Context) *cache.Draft {
	if c == nil || !dispatch.IsRemote(c.source.Stream.URL) {
		return nil
	}
	draft, err := c.NewDraft()
	if err != nil {
		c.warn(ctx, err)
		return nil
	}
	return draft
}

// commitFetched keeps what the source has just given, for the login that it was given to.
func (c *cacheView) commitFetched(ctx context.Context, draft *cache.Draft, info schemes.Info, stamp version.Stamp) {
	id := c.source.Stream.Identity()
	note := cache.Note{Version: stamp, Name: info.Name, MediaType: info.MediaType, Mode: info.Mode.Perm(), LoginKnown: !id.HasSession()}
	c.commit(ctx, &id, draft, note)
}

// commit keeps the draft for id. If id is nil the login is unknown, and the file is then served only offline.
func (c *cacheView) commit(ctx context.Context, id *identity.Identity, draft *cache.Draft, note cache.Note) {
	owner := cache.Someone
	var err error
	if id != nil {
		owner, err = c.NewOwner(*id)
	}
	if err == nil {
		err = draft.Commit(owner, cacheKey(c.source.Stream), c.checksums(), note)
	}
	if err != nil {
		c.warn(ctx, err)
	}
}

func (c *cacheView) warn(ctx context.Context, err error) {
	c.file.Warn(ctx, "not kept in the cache: "+err.Error(), c.source.Stream.URL)
}
