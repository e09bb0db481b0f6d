package ftp

import (
	"context"
	"errors"
	"io/fs"

	"github.com/fetch/fetch/schemes"
)

// upload stores only a new file, since a proxy cannot be asked to rename one.
func (g *gateway) upload(ctx context.Context, req *schemes.UploadRequest, t target) error {
	old, err := g.stat(ctx, &req.Request, t)
	isKnownMissing := errors.Is(err, fs.ErrNotExist)
	switch {
	case err == nil && old.Mode.IsDir():
		return schemes.ErrIsDir
	case err == nil:
		return &schemes.StatusError{Kind: fs.ErrPermission, Message: "a proxy cannot rename, so the file that is there cannot be replaced safely; remove it first, or use another name"}
	case !isKnownMissing && !isPermanentRefusal(err):
		return err
	}
	proxied, err := forProxy(&req.Request, t.url, g.binarySuffix())
	if err != nil {
		return err
	}
	body := &countingReader{Reader: req.Body}
	err = g.web.Put(ctx, &schemes.UploadRequest{Request: *proxied, Body: body, Size: req.Size}, g.message(proxied))
	sent := body.count.Load()
	if err == nil {
		if stored, statErr := g.stat(ctx, &req.Request, t); statErr == nil {
			err = checkStoredSize(stored.Size, sent)
		}
	}
	attempt := newAttempt(g.env, &req.Request)
	mayHaveWritten := err == nil || sent > 0
	attempt.MayOverwrite = mayHaveWritten && !isKnownMissing
	if mayHaveWritten && err != nil {
		attempt.NoteUnfinished(t.path)
	}
	return attempt.Finish(ctx, err, nil)
}
