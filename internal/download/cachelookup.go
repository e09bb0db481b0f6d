package download

import (
	"context"
	"crypto"
	"slices"

	"github.com/fetch/fetch/internal/base/identity"
	"github.com/fetch/fetch/internal/disk/cache"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/stream"
)

// This file decides which of the cache's files a job may have. One that was
// fetched with a login is for that login, even if another knows its checksum.

// hit is a note that could be of the job's file, and the place that it is about.
type hit struct {
	cache.Note
	place *stream.Source
}

func (h hit) sum() checksum.Sum {
	sum, _ := checksum.Parse("sha256:" + h.SHA256) // the cache has checked its form
	return sum
}

// hits returns what is worth verifying. Without a checksum, the server must vouch for it.
func (s *shelf) hits(ctx context.Context) (hits []hit) {
	if s == nil {
		return nil
	}
	if s.job.Expected.IsZero() {
		return s.confirmed(ctx)
	}
	for _, place := range s.places {
		for _, h := range s.pinnedAt(ctx, place) {
			if !slices.ContainsFunc(hits, func(other hit) bool { return other.SHA256 == h.SHA256 }) {
				hits = append(hits, h)
			}
		}
	}
	return hits
}

// pinnedAt returns the files that place gave to everyone, and to this caller.
func (s *shelf) pinnedAt(ctx context.Context, place *stream.Source) []hit {
	if !place.IsAllowed() {
		return nil
	}
	public := s.notesOf(cache.Everyone, place)
	return append(public, s.privateAt(ctx, place, len(public) == 0)...)
}

// privateAt returns the files that needed a login which this caller has. With mayAsk, it may make a request to find out.
func (s *shelf) privateAt(ctx context.Context, place *stream.Source, mayAsk bool) []hit {
	private := s.notesOf(cache.Someone, place)
	// An offline build has the lock file and the cache, and no login.
	if len(private) == 0 || place.IsBlockedOffline() && !place.BringsLogin() {
		return private
	}
	before, _ := place.IdentityBefore()
	if own := s.ownNotes(before, place); len(own) > 0 || !mayAsk {
		return own
	}
	// Only a request shows the login of a store, an authorizer or a redirect's target.
	if place.ProbeAccess(ctx) != nil {
		return nil
	}
	return append(s.ownNotes(place.Identity(), place), s.notesOf(cache.Session, place)...)
}

func (s *shelf) ownNotes(id identity.Identity, place *stream.Source) []hit {
	owner, err := s.Cache.OwnerOf(id)
	if err != nil || owner == cache.Everyone || owner == cache.Session {
		return nil
	}
	return s.notesOf(owner, place)
}

// notesOf returns the owner's files from place that the job's checksums do not rule out.
func (s *shelf) notesOf(owner cache.Owner, place *stream.Source) (hits []hit) {
	for _, pin := range append(s.pins(), "") {
		note, found := s.Cache.Find(owner, s.keyOf(place), pin)
		if h := (hit{note, place}); found && !s.rulesOut(h) && s.Cache.Has(note) {
			hits = append(hits, h)
		}
	}
	return hits
}

func (s *shelf) rulesOut(h hit) bool {
	return slices.ContainsFunc(s.job.Expected.Sums(), func(pin checksum.Sum) bool { return pin.Algorithm() == crypto.SHA256 && pin != h.sum() })
}

// confirmed returns the file that the source last gave to this caller, if the server still has that version.
func (s *shelf) confirmed(ctx context.Context) []hit {
	source := s.job.Source
	_, isPublic := s.lastOf(cache.Everyone)
	if _, isPrivate := s.lastOf(cache.Someone); !isPublic && !isPrivate {
		return nil
	}
	info, err := source.Probe(ctx)
	if err != nil || !source.MatchesListing(info) {
		return nil
	}
	id := source.Identity()
	owner, err := s.Cache.OwnerOf(id)
	if err != nil || id.HasSession() {
		return nil
	}
	note, found := s.lastOf(owner)
	if !found || !note.Version.ProvesSame(source.StampOf(info)) {
		return nil
	}
	return []hit{{note, source}}
}

func (s *shelf) lastOf(owner cache.Owner) (cache.Note, bool) {
	note, found := s.Cache.Find(owner, s.keyOf(s.job.Source), "")
	return note, found && note.LoginKnown && s.Cache.Has(note)
}
