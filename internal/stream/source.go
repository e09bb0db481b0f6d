package stream

import (
	"cmp"
	"context"
	"io"
	"sync/atomic"

	"golang.org/x/time/rate"

	"github.com/fetch/fetch/internal/base/digest"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Source is a resource, with the limits on reading it.
type Source struct {
	*dispatch.Transfer
	// MaxSize caps the bytes of one stream; 0 is no cap.
	MaxSize int64
	// Rate, if not nil, is shared by all the streams that it limits.
	Rate *rate.Limiter
	// HasChecksum says that a checksum will verify the whole, so parts may be
	// joined unless they are known to differ.
	HasChecksum bool
	// AlwaysRevalidate revalidates even a small, old file.
	AlwaysRevalidate bool
	Blocks           *Blocks

	// listed is nil unless the source must agree with a listing.
	listed *Listed
	// changing says that the source has been seen to change during a read.
	changing atomic.Bool
}

// Fork returns the same source, with a retry budget of its own.
func (src *Source) Fork() *Source {
	return &Source{
		Transfer: src.Transfer.Fork(), MaxSize: src.MaxSize, Rate: src.Rate,
		HasChecksum: src.HasChecksum, AlwaysRevalidate: src.AlwaysRevalidate, Blocks: src.Blocks,
	}
}

// StampOf returns the version that a response describes.
func (src *Source) StampOf(info schemes.Info) version.Stamp {
	stamp := version.Of(info)
	stamp.Location = version.Location(src.URL, info.URL)
	return stamp
}

// CheckSize refuses a count of bytes that is over the source's cap.
func (src *Source) CheckSize(n int64) error {
	if src.MaxSize > 0 && n > src.MaxSize {
		return fault.New(schemes.ErrTooLarge, "larger than the limit of %d bytes", src.MaxSize)
	}
	return nil
}

// Caller is what the sources of one call share.
type Caller struct {
	Dispatcher *dispatch.Dispatcher
	Access     dispatch.Access
	// MaxSize is the call's cap on each resource, and PolicyMaxSize the client's. 0 is no cap.
	MaxSize, PolicyMaxSize int64
	Rate                   *rate.Limiter
	Blocks                 *Blocks
	// AlwaysRevalidate is as in [Source].
	AlwaysRevalidate bool
}

// Use says how a source's bytes will be used. The zero value suits one that gives the caller none.
type Use struct {
	Checksums dispatch.Checksums
	// ContentCheck, if not nil, refuses a response that is not the file.
	ContentCheck dispatch.ContentCheck
	// Paced says that the caller decides when the bytes are read.
	Paced bool
	// Listed, if not nil, is the entry with which the response must agree.
	Listed *Listed
}

// Source returns the source at u. It does no I/O.
func (c Caller) Source(u *uri.URL, use Use) *Source {
	access := &c.Access
	access.Checksums, access.ContentCheck, access.Paced = use.Checksums, use.ContentCheck, use.Paced
	if access.Decode { // the listing describes other bytes
		use.Listed = nil
	}
	return &Source{
		Transfer: c.Dispatcher.Transfer(u, access),
		MaxSize:  tighter(c.MaxSize, c.PolicyMaxSize),
		Rate:     c.Rate, HasChecksum: access.HasChecksum(), Blocks: c.Blocks, listed: use.Listed,
		AlwaysRevalidate: c.AlwaysRevalidate,
	}
}

// tighter returns the lower of two caps. 0 is no cap, so min alone would be wrong.
func tighter(a, b int64) int64 { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// Failure says that op on this source ended in err. It leaves nil and io.EOF alone.
func (src *Source) Failure(op string, err error) error {
	if err == nil || err == io.EOF { //nolint:errorlint // only a bare EOF is a clean end
		return err
	}
	return fault.At(op, src.URL, src.Budget.Made(), src.Explain(err))
}

// The rest checks a file against the listing that named it. A cache may answer with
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
	stated, _ := digest.Parse(info.Digest)
	return cmp.Or(listed, stated)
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
