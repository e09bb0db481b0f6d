package stream

import (
	"cmp"
	"io"
	"sync/atomic"

	"golang.org/x/time/rate"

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
	access := c.Access
	access.Checksums, access.ContentCheck, access.Paced = use.Checksums, use.ContentCheck, use.Paced
	if access.Decode { // the listing describes other bytes
		use.Listed = nil
	}
	return &Source{
		Transfer: c.Dispatcher.Transfer(u, &access),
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
