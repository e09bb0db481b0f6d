package dispatch

import (
	"context"
	"errors"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Remove deletes the resource.
func (t *Transfer) Remove(ctx context.Context) error {
	return t.change(ctx, func(ctx context.Context, handler schemes.Handler, req *schemes.Request, _ *Exchange) error {
		remover, ok := handler.(schemes.Remover)
		if !ok {
			return fault.New(errors.ErrUnsupported, "%s URLs cannot be removed", req.URL.Scheme())
		}
		return remover.Remove(ctx, req)
	})
}

// Rename gives the resource another name on its server.
func (t *Transfer) Rename(ctx context.Context, to *uri.URL) error {
	return t.change(ctx, func(ctx context.Context, handler schemes.Handler, req *schemes.Request, _ *Exchange) error {
		renamer, ok := handler.(schemes.Renamer)
		if !ok {
			return fault.New(errors.ErrUnsupported, "%s URLs cannot be renamed", req.URL.Scheme())
		}
		return renamer.Rename(ctx, req, to.WithoutUser().WithoutFragment())
	})
}

func (t *Transfer) change(ctx context.Context, op operation) error {
	ex, err := t.run(ctx, Ask{}, op)
	if err == nil {
		ex.Close()
	}
	return err
}
