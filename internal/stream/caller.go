package stream

import (
	"cmp"
	"io"

	"golang.org/x/time/rate"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/uri"
)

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
