package download

import (
	"cmp"
	"context"
	"crypto"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filemode"
	"github.com/fetch/fetch/internal/base/identity"
	"github.com/fetch/fetch/internal/base/pause"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/disk/cache"
	"github.com/fetch/fetch/internal/disk/provenance"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/internal/stream/resource"
	"github.com/fetch/fetch/schemes"
)

var errDamaged = errors.New("the cache's file is not the one that it is named for")

// cacheView is the client's cache as one source of one file sees it. A nil view has nothing, and keeps nothing.
type cacheView struct {
	*cache.Cache
	source *Source
	file   *remote.File
}

// cache returns nil unless the call has a cache, and wants the whole file unconditionally.
func (s *Source) cache() *cacheView {
	file := s.file
	hasCache := file.Cache != nil && !file.SkipsCache
	wantsWhole := !file.Options.IsRangeOrDecoded() && file.Options.IfChanged == nil
	if !hasCache || !wantsWhole {
		return nil
	}
	return &cacheView{file.Cache, s, file}
}

// CheckReachable fails if the client is offline and the cache lacks the file. A dry run would not find that out otherwise.
func (s *Source) CheckReachable(ctx context.Context) error {
	if s.Stream.IsBlockedOffline() && len(s.cache().hits(ctx)) == 0 {
		return dispatch.ErrOffline
	}
	return nil
}

// open returns a reader of the cached file, or nil if the cache lacks it.
func (c *cacheView) open(ctx context.Context) (r *resource.Reader, err error) {
	found, err := c.find(ctx, func(h hit, file *os.File) error {
		// It is hashed now, while the source can still be used instead, and again as it is read.
		content := h.expected().Reader(io.NewSectionReader(file, 0, h.Size), h.Size, func() error { return nil })
		r = resource.OfCopy(ctx, c.source.Stream, c.describe(h), content, h.Size, func() { file.Close() })
		r.ServedBy = FromCache
		return c.verify(ctx, h, file)
	})
	if !found {
		return nil, err
	}
	return r, nil
}

// copyTo commits the cached file to dest, and reports whether the cache had it.
func (c *cacheView) copyTo(ctx context.Context, dest Destination) (found bool, err error) {
	return c.find(ctx, func(h hit, file *os.File) error {
		if dest.Draft() != nil { // a wrong hit must not cost the part that is there
			if err := c.verify(ctx, h, file); err != nil {
				return err
			}
		}
		if err := c.commitCopy(ctx, h, file, dest); err != nil {
			dest.Discard()
			return err
		}
		return file.Close()
	})
}

// commitCopy verifies the copy and not the original, which could change in between.
func (c *cacheView) commitCopy(ctx context.Context, h hit, file *os.File, dest Destination) error {
	draft, err := dest.Prepare(c.describe(h), -1, nil) // reserving space would keep the disk from sharing blocks
	if err != nil {
		return err
	}
	if h.Size, err = draft.Fill(0, file); err != nil {
		return fault.Local(err)
	}
	if err := c.verify(ctx, h, draft); err != nil {
		return err
	}
	return dest.Commit(ctx, Complete{Key: currentKey(h.source, &options.Read{}), Version: h.Version, Size: h.Size})
}

// find passes each hit to use until one is right. use must verify the bytes, and owns the file if it succeeds.
func (c *cacheView) find(ctx context.Context, use func(hit, *os.File) error) (found bool, err error) {
	for _, h := range c.hits(ctx) {
		file, err := c.Open(h.Note)
		if err != nil {
			continue
		}
		if h.Size, err = c.checkedSize(file); err == nil {
			err = use(h, file)
		}
		if err == nil {
			return true, nil
		}
		file.Close()
		switch {
		case errors.Is(err, errDamaged):
			c.file.Warn(ctx, "dropped a damaged file from the cache", c.source.Stream.URL)
			c.Drop(h.Note)
		case !errors.Is(err, checksum.ErrMismatch):
			return false, err
		}
	}
	return false, nil
}

// checkedSize returns the cached file's own size, so that a damaged note costs no good file.
func (c *cacheView) checkedSize(file *os.File) (int64, error) {
	info, err := file.Stat()
	if err != nil {
		return 0, errDamaged
	}
	if c.file.CheckSize(info.Size()) != nil || c.source.Stream.CheckSize(info.Size()) != nil {
		return 0, checksum.ErrMismatch // the source will show whether the file really has that size
	}
	return info.Size(), nil
}

// verify checks content against the file's checksums and the hit's own. It returns errDamaged if the hit's own fails.
func (c *cacheView) verify(ctx context.Context, h hit, content io.ReaderAt) error {
	err := newHasher(c.file.Expected.With(h.sum(), checksum.Trust{}), nil, content).verify(ctx, h.Size)
	if err == nil || ctx.Err() != nil {
		return err
	}
	if newHasher(h.expected(), nil, content).verify(ctx, h.Size) != nil {
		return cmp.Or(ctx.Err(), errDamaged)
	}
	return err
}

func (c *cacheView) describe(h hit) schemes.Info {
	u, mode := c.source.Stream.URL, h.Mode.Perm()
	if mode == 0 && filemode.AreExact(u) {
		mode = filemode.Private // the source has a mode, and the note lacks it
	}
	return schemes.Info{URL: u.WithoutUser(), Name: h.Name, Size: h.Size, Mode: mode, ModTime: h.Version.ModTime, MediaType: h.MediaType}
}

// addDownload copies a verified download into the cache, if it has a checksum. A failure to add a file is only a warning.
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
	isVerifiedCopy := !s.file.Expected.IsZero() && s.isOwnKey(origin.Source)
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

// The rest of this file decides which of the cache's files a call may have. One that was
// fetched with a login is for that login, even if another knows its checksum.

// hit is the cache's note of a file that could be the wanted one, and the source that gave that file.
type hit struct {
	cache.Note
	source *stream.Source
}

func (h hit) sum() checksum.Sum {
	sum, _ := checksum.Parse("sha256:" + h.SHA256) // the cache has checked its form
	return sum
}

func (h hit) expected() checksum.Expected { return checksum.Expected{}.With(h.sum(), checksum.Trust{}) }

func cacheKey(source *stream.Source) string {
	return keyOf(version.Shareable(source.URL), dispatch.Account{}, &options.Read{})
}

// checksums returns the file's, as the cache spells them.
func (c *cacheView) checksums() (texts []string) {
	for _, sum := range c.file.Expected.Sums() {
		texts = append(texts, sum.String())
	}
	return texts
}

// hits returns the cached files that are worth verifying. Without a checksum, the server must confirm the version.
func (c *cacheView) hits(ctx context.Context) (hits []hit) {
	if c == nil {
		return nil
	}
	if c.file.Expected.IsZero() {
		return c.revalidated(ctx)
	}
	for _, source := range c.source.all {
		for _, h := range c.byChecksumAt(ctx, source) {
			if !slices.ContainsFunc(hits, func(other hit) bool { return other.SHA256 == h.SHA256 }) {
				hits = append(hits, h)
			}
		}
	}
	return hits
}

// byChecksumAt returns the files that source gave to everyone, and to this caller.
func (c *cacheView) byChecksumAt(ctx context.Context, source *stream.Source) []hit {
	if !source.IsAllowed() {
		return nil
	}
	public := c.notesOf(cache.Everyone, source)
	return append(public, c.privateAt(ctx, source, len(public) == 0)...)
}

// privateAt returns the files that needed a login which this caller has. With mayAsk, it may make a request to find out.
func (c *cacheView) privateAt(ctx context.Context, source *stream.Source, mayAsk bool) []hit {
	private := c.notesOf(cache.Someone, source)
	// An offline build has the lock file and the cache, and no login.
	isOfflineWithoutLogin := source.IsBlockedOffline() && !source.BringsLogin()
	if len(private) == 0 || isOfflineWithoutLogin {
		return private
	}
	before, _ := source.IdentityBefore()
	if own := c.ownNotes(before, source); len(own) > 0 || !mayAsk {
		return own
	}
	// Only a request shows the login of a store, an authorizer or a redirect's target.
	if source.ProbeAccess(ctx) != nil {
		return nil
	}
	return append(c.ownNotes(source.Identity(), source), c.notesOf(cache.Session, source)...)
}

func (c *cacheView) ownNotes(id identity.Identity, source *stream.Source) []hit {
	owner, err := c.OwnerOf(id)
	if isShared := owner == cache.Everyone || owner == cache.Session; err != nil || isShared {
		return nil
	}
	return c.notesOf(owner, source)
}

// notesOf returns the owner's files from source that the expected checksums do not rule out.
func (c *cacheView) notesOf(owner cache.Owner, source *stream.Source) (hits []hit) {
	for _, pin := range append(c.checksums(), "") {
		note, found := c.Find(owner, cacheKey(source), pin)
		h := hit{note, source}
		if isCandidate := found && !c.rulesOut(h); isCandidate && c.Has(note) {
			hits = append(hits, h)
		}
	}
	return hits
}

func (c *cacheView) rulesOut(h hit) bool {
	return slices.ContainsFunc(c.file.Expected.Sums(), func(pin checksum.Sum) bool { return pin.Algorithm() == crypto.SHA256 && pin != h.sum() })
}

// revalidated returns the file that the source last gave to this caller, if the server still has that version.
func (c *cacheView) revalidated(ctx context.Context) []hit {
	source := c.source.Stream
	_, isPublic := c.lastOf(cache.Everyone)
	if _, isPrivate := c.lastOf(cache.Someone); !isPublic && !isPrivate {
		return nil
	}
	info, err := source.Probe(ctx)
	if err != nil || !source.MatchesListing(info) {
		return nil
	}
	id := source.Identity()
	owner, err := c.OwnerOf(id)
	if err != nil || id.HasSession() {
		return nil
	}
	note, found := c.lastOf(owner)
	if !found || !note.Version.ProvesSame(source.StampOf(info)) {
		return nil
	}
	return []hit{{note, source}}
}

func (c *cacheView) lastOf(owner cache.Owner) (cache.Note, bool) {
	note, found := c.Find(owner, cacheKey(c.source.Stream), "")
	return note, found && note.LoginKnown && c.Has(note)
}
