package dispatch

import (
	"context"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Permalink returns a URL that will always name the resource's present version, or
// its own URL if the handler knows of none.
func (t *Transfer) Permalink(ctx context.Context) (permalink *uri.URL, err error) {
	linker, ok := t.dispatcher.Handlers[t.URL.Scheme()].(schemes.Permalinker)
	if !ok {
		return t.URL, nil
	}
	err = t.amend(ctx, func(ctx context.Context, req *schemes.Request) (err error) {
		permalink, err = linker.Permalink(ctx, req)
		return err
	})
	if err == nil && (permalink == nil || permalink.Origin() != t.URL.Origin()) {
		err = fault.New(fault.ErrHandler, "the handler gave no permalink of the same origin")
	}
	return permalink, err
}

// At returns a transfer of another URL, with the same access.
func (t *Transfer) At(u *uri.URL) *Transfer { return t.dispatcher.Transfer(u, t.access) }
