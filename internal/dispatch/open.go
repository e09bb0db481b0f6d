package dispatch

import (
	"context"
	"slices"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Open starts reading. The caller closes the exchange.
func (t *Transfer) Open(ctx context.Context, opts RequestOptions) (*Exchange, error) {
	if t.access.Decode {
		// A range would count encoded bytes.
		opts.Offset, opts.Length, opts.Version = 0, 0, ""
	}
	if t.isKnownAtAGlance(ctx, opts) {
		return nil, fault.ErrNotModified
	}
	ex, err := t.runOnFile(ctx, opts, t.unlessKnown(func(ctx context.Context, handler schemes.Handler, req *schemes.Request, ex *Exchange) error {
		if t.access.Ranged && !t.access.Decode {
			req.Header = withField(req.Header, "Range", "bytes=0-")
		}
		resp, err := handler.Open(ctx, req)
		if err == nil {
			err = checkResponse(req.URL, resp)
		}
		if err != nil {
			return err
		}
		ex.Response = *resp
		ex.slot.Served(resp.Shared)
		ex.completeInfo()
		// Closing the body also interrupts a handler that ignores its context.
		ex.closer = resp.Body
		context.AfterFunc(ctx, ex.Close)
		err = checkEmpty(ex)
		if err == nil && t.access.Decode {
			err = decode(&ex.Response)
		}
		if err != nil {
			return err
		}
		return t.screen(ex)
	}))
	if err != nil {
		return nil, err
	}
	t.known.Store(nil)
	if ex.url != t.URL {
		t.resolved.Store(&waypoint{ex.url, ex.referral})
	}
	return ex, nil
}

// locate fills in what a handler may leave to the client.
func locate(info *schemes.Info, found *uri.URL) {
	info.URL = found.WithoutUser()
	info.Size = max(info.Size, -1)
	if info.Name == "" && !found.Opaque() {
		info.Name = BaseName(found)
	}
}

// BaseName returns the last segment of u's path that is not empty, decoded.
func BaseName(u *uri.URL) string {
	for _, segment := range slices.Backward(u.Segments()) {
		if segment != "" {
			return segment
		}
	}
	return ""
}
