package ftp

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"sync/atomic"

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
	body := &atomicCountingReader{Reader: req.Body}
	err = g.web.Put(ctx, &schemes.UploadRequest{Request: *proxied, Body: body, Size: req.Size}, g.message(proxied))
	sent := body.count.Load()
	if err == nil {
		stored, statErr := g.stat(ctx, &req.Request, t)
		if hasSize := statErr == nil && stored.Size >= 0; hasSize && stored.Size != sent {
			err = errShort(stored.Size, sent)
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

// atomicCountingReader counts the bytes that net/http reads, on a goroutine of its own.
type atomicCountingReader struct {
	io.Reader
	count atomic.Int64
}

func (r *atomicCountingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.count.Add(int64(n))
	return n, err
}
