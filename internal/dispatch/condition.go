package dispatch

import (
	"context"
	"errors"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
)

// unlessKnown makes op fail with [fault.ErrNotModified] if the resource is still
// the version that the caller knows. op leaves what it found in the exchange's Info.
func (t *Transfer) unlessKnown(op operation) operation {
	known := t.known.Load()
	if known == nil {
		return op
	}
	return func(ctx context.Context, handler schemes.Handler, req *schemes.Request, ex *Exchange) error {
		conditional := *req
		if t.dispatcher.Traits(ex.url.Scheme()).HTTPSemantics {
			conditional.Header = Overlaid(req.Header, known.Validators())
		}
		err := op(ctx, handler, &conditional, ex)
		claim, claimed := errors.AsType[*fault.NotModified](err)
		if claimed && !known.Accepts(ex.url, claim.Header) {
			err = op(ctx, handler, req, ex)
		}
		if err == nil && known.Is(ex.Info) {
			return fault.ErrNotModified
		}
		return err
	}
}

// isKnownAtAGlance spares a server that takes no validators the start of a transfer.
func (t *Transfer) isKnownAtAGlance(ctx context.Context, opts RequestOptions) bool {
	if t.known.Load() == nil || t.Traits().HTTPSemantics {
		return false
	}
	_, err := t.stat(ctx, RequestOptions{once: true, Admission: opts.Admission})
	return errors.Is(err, fault.ErrNotModified)
}
