package dispatch

import (
	"context"
	"io/fs"
	"time"

	"github.com/fetch/fetch/schemes"
)

// This file has the changes that, unlike a removal, are safe to repeat.

// MakeFolder sees to it that the resource is a folder. mode is as in [schemes.Request.FolderMode].
func (t *Transfer) MakeFolder(ctx context.Context, mode fs.FileMode) error {
	maker, err := ability[schemes.FolderMaker](t, "made folders")
	if err != nil {
		return err
	}
	return t.amend(ctx, func(ctx context.Context, req *schemes.Request) error {
		req.FolderMode = mode
		return maker.MakeFolder(ctx, req)
	})
}

// SetModTime gives the resource that time.
func (t *Transfer) SetModTime(ctx context.Context, modTime time.Time) error {
	dater, err := ability[schemes.Dater](t, "given a time")
	if err != nil {
		return err
	}
	return t.amend(ctx, func(ctx context.Context, req *schemes.Request) error { return dater.SetModTime(ctx, req, modTime) })
}

// Flush makes the resource outlast a power cut. A handler that cannot be asked to is taken to have done so.
func (t *Transfer) Flush(ctx context.Context) error {
	flusher, ok := t.dispatcher.Handlers[t.URL.Scheme()].(schemes.Flusher)
	if !ok {
		return nil
	}
	return t.amend(ctx, flusher.Flush)
}

func (t *Transfer) amend(ctx context.Context, apply func(context.Context, *schemes.Request) error) error {
	ex, err := t.run(ctx, RequestOptions{}, func(ctx context.Context, _ schemes.Handler, req *schemes.Request, _ *Exchange) error {
		return apply(ctx, req)
	})
	if err == nil {
		ex.Close()
	}
	return err
}
