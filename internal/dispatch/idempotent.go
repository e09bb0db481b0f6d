package dispatch

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// This file has the operations that carry no body and, unlike a removal, are safe to repeat.

// MakeFolder makes the resource a folder, unless it is one. mode is as in [schemes.Request.FolderMode].
func (t *Transfer) MakeFolder(ctx context.Context, mode fs.FileMode) error {
	maker, err := handlerAs[schemes.FolderMaker](t, "made folders")
	if err != nil {
		return err
	}
	return t.do(ctx, RequestOptions{}, func(ctx context.Context, _ schemes.Handler, req *schemes.Request, _ *Exchange) error {
		req.FolderMode = mode
		return maker.MakeFolder(ctx, req)
	})
}

// SetModTime sets the resource's modification time.
func (t *Transfer) SetModTime(ctx context.Context, modTime time.Time) error {
	dater, err := handlerAs[schemes.Dater](t, "given a time")
	if err != nil {
		return err
	}
	return t.do(ctx, RequestOptions{}, func(ctx context.Context, _ schemes.Handler, req *schemes.Request, _ *Exchange) error {
		return dater.SetModTime(ctx, req, modTime)
	})
}

// Flush makes the resource survive a power cut. If the handler is no [schemes.Flusher], it does nothing.
func (t *Transfer) Flush(ctx context.Context) error {
	flusher, err := handlerAs[schemes.Flusher](t, "flushed")
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	if err != nil {
		return err
	}
	return t.do(ctx, RequestOptions{}, func(ctx context.Context, _ schemes.Handler, req *schemes.Request, _ *Exchange) error {
		return flusher.Flush(ctx, req)
	})
}

// Permalink returns a URL that will always name the resource's present version, or
// the transfer's own URL if the handler has no such URLs.
func (t *Transfer) Permalink(ctx context.Context) (permalink *uri.URL, err error) {
	linker, err := handlerAs[schemes.Permalinker](t, "pinned")
	if errors.Is(err, errors.ErrUnsupported) {
		return t.URL, nil
	}
	if err != nil {
		return nil, err
	}
	err = t.do(ctx, RequestOptions{}, func(ctx context.Context, _ schemes.Handler, req *schemes.Request, _ *Exchange) (err error) {
		permalink, err = linker.Permalink(ctx, req)
		return err
	})
	if err != nil {
		return nil, err
	}
	if permalink == nil || permalink.Origin() != t.URL.Origin() {
		return nil, fault.New(fault.ErrHandler, "the handler gave no permalink of the same origin")
	}
	return permalink, nil
}

// handlerAs returns the transfer's handler, if the policy allows it and it implements H.
// verb completes the error "these URLs cannot be ...".
func handlerAs[H any](t *Transfer, verb string) (typed H, err error) {
	handler, err := t.handler(t.URL)
	if err != nil {
		return typed, err
	}
	typed, ok := handler.(H)
	if !ok {
		return typed, fault.New(errors.ErrUnsupported, "%s URLs cannot be %s", t.URL.Scheme(), verb)
	}
	return typed, nil
}
