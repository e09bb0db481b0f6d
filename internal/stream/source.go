package stream

import (
	"sync/atomic"

	"golang.org/x/time/rate"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/schemes"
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
