package dispatch

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/schemes"
)

// condition makes a transfer's requests fail with [fault.ErrNotModified] while the resource is the version that the caller has.
type condition struct {
	*scope
	// known is that version. It is nil if there is none, or once another has been opened.
	known atomic.Pointer[version.Known]
}

// wrap returns op with the condition applied. op must leave what it found in the exchange's Info.
func (c *condition) wrap(op operation) operation {
	known := c.known.Load()
	if known == nil {
		return op
	}
	return func(ctx context.Context, handler schemes.Handler, req *schemes.Request, ex *Exchange) error {
		conditional := *req
		if c.traitsAt(ex.url).HTTPSemantics {
			conditional.Header = Overlaid(req.Header, known.Validators())
		}
		err := op(ctx, handler, &conditional, ex)
		if reply, ok := errors.AsType[*fault.NotModified](err); ok && !known.TrustsNotModified(ex.url, reply.Header) {
			err = op(ctx, handler, req, ex)
		}
		if err == nil && known.Is(ex.Info) {
			return fault.ErrNotModified
		}
		return err
	}
}

// needsStat reports that there is a condition which the server cannot evaluate. A Stat may then save starting a download.
func (c *condition) needsStat() bool { return c.known.Load() != nil && !c.Traits().HTTPSemantics }
