package download

import (
	"context"
	"crypto"
	"slices"

	"github.com/fetch/fetch/internal/base/identity"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/disk/cache"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/stream"
)

// This file decides which of the cache's files a call may have. One that was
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
	return keyOf(version.Shareable(source.URL), &options.Read{})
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
