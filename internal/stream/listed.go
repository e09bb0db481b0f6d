package stream

import (
	"cmp"
	"context"

	"github.com/fetch/fetch/internal/base/digest"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/schemes"
)

// This file checks a file against the listing that named it. A cache may answer with
// an old version, and a server with what a script prints, while the listing is right.

// maxRelistings is how often one read follows a file that keeps changing.
const maxRelistings = 3

// Listed is a file's entry in a listing. It belongs to one transfer.
type Listed struct {
	// Info is the latest entry.
	Info schemes.Info
	// Relist returns the file's entry in a newer listing, given the response that contradicts Info.
	Relist func(ctx context.Context, found schemes.Info) (schemes.Info, error)
}

// MatchesListing reports that info could describe the file that was listed, if any was.
func (src *Source) MatchesListing(info schemes.Info) bool {
	return src.listed == nil || version.MatchesListing(src.listed.Info, info)
}

// acceptListed reports that info describes the listed file, or a later version from a server that cannot be behind a cache.
func (src *Source) acceptListed(info schemes.Info) bool {
	if src.MatchesListing(info) {
		return true
	}
	isLater := info.ModTime.After(src.listed.Info.ModTime) && !src.listed.Info.ModTime.IsZero()
	isUncached := info.Header == nil || src.URL.Literal()
	if isLater && isUncached {
		src.listed.Info = info
	}
	return isLater && isUncached
}

// relist fails unless the file has changed since it was listed, which would explain why found differs.
func (src *Source) relist(ctx context.Context, found schemes.Info) error {
	before := src.listed.Info
	now, err := src.listed.Relist(ctx, found)
	if err != nil {
		return fault.Cause(err)
	}
	src.listed.Info = now
	entryChanged := version.Changed(before, now) || before.Size != now.Size
	if src.MatchesListing(found) || entryChanged {
		return nil
	}
	return errNotAsListed(now, found)
}

func errNotAsListed(listed, found schemes.Info) error {
	const cause = "a cache may hold an old copy, or the server may run the file"
	if hasSizes := listed.Size >= 0 && found.Size >= 0; hasSizes && listed.Size != found.Size {
		return fault.New(fault.ErrChecksum, "the server lists %d bytes but sends %d; %s", listed.Size, found.Size, cause)
	}
	return fault.New(fault.ErrChecksum, "the server sends another version than it lists; %s", cause)
}

// digestOf returns the digest that a whole read must match. The listing's comes first, since
// a response with the wrong bytes may well state their digest.
func (src *Source) digestOf(info schemes.Info) digest.Digest {
	var listed digest.Digest
	if src.listed != nil {
		listed, _ = digest.Parse(src.listed.Info.Digest) // dispatch refuses one that is malformed
	}
	return cmp.Or(listed, version.Of(info).Digest)
}

// checkListedLength checks a response that announced no length, now that it has ended.
func (s *Stream) checkListedLength(ctx context.Context) error {
	found := s.Info
	found.Size = s.pos
	needsCheck := s.Stamp.Size < 0 && s.IsWhole()
	if !needsCheck || s.source.acceptListed(found) {
		return nil
	}
	if err := s.source.relist(ctx, found); err != nil || s.source.MatchesListing(found) {
		return err
	}
	return errRewritten
}
