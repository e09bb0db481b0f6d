package mem

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"time"

	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// maxKey is S3's limit on the length of a key, in bytes.
const maxKey = 1024

// locateNew is [locate] for an object that is to be stored.
func locateNew(ctx context.Context, u *uri.URL) (name, error) {
	at, err := locate(ctx, u)
	switch {
	case err != nil:
	case at.key == "":
		err = schemes.ErrIsDir
	case len(at.key) > maxKey:
		err = refusal(http.StatusBadRequest, nil, fmt.Sprintf("the key is longer than %d bytes", maxKey))
	}
	return at, err
}

// checkConditions returns why req may not replace or remove old, which is nil if the key is free.
func checkConditions(req *schemes.Request, ifAbsent bool, old *object) error {
	tag := strings.Trim(req.Header.Get("If-Match"), `"`)
	switch {
	case old == nil && tag != "":
		return noSuchKey()
	case old == nil:
		return nil
	case ifAbsent, req.Header.Get("If-None-Match") == "*":
		return refusal(http.StatusPreconditionFailed, fs.ErrExist, "the object exists")
	case req.IfUnchanged != nil && req.IfUnchanged.Version != old.version:
		return replaced()
	case tag != "" && tag != "*" && tag != old.version:
		return refusal(http.StatusPreconditionFailed, nil, "the object does not have the ETag in If-Match")
	}
	return nil
}

func replaced() error {
	return refusal(http.StatusPreconditionFailed, schemes.ErrChanged, "the object has changed meanwhile, and is left alone")
}

// put gives o a version and a time, and stores it if req's conditions hold. The caller holds mu.
func (s *Store) put(at name, o *object, req *schemes.UploadRequest) error {
	if err := checkConditions(&req.Request, req.IfAbsent, s.objects.get(at)); err != nil {
		return err
	}
	s.writes++
	// A count alone would recur in another Store, whose objects a client's cache may hold under the same URLs.
	o.version = fmt.Sprintf("%x%016x", o.sum[:12], s.writes)
	o.modTime = time.Now().UTC().Truncate(time.Second)
	s.objects.set(at, o)
	return nil
}

// Upload reads the whole body before it takes the lock, so a slow or failed one affects nobody else.
func (h handler) Upload(ctx context.Context, req *schemes.UploadRequest) error {
	at, err := locateNew(ctx, req.URL)
	if err != nil {
		return err
	}
	data, err := io.ReadAll(req.Body)
	switch {
	case err != nil:
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	case req.Size >= 0 && req.Size != int64(len(data)):
		return refusal(http.StatusBadRequest, nil, fmt.Sprintf("the body has %d bytes, and not %d", len(data), req.Size))
	}
	o := &object{data: data, sum: sha256.Sum256(data), header: h.headerFor(ctx, req)}
	h.mu.Lock()
	err = h.put(at, o, req)
	h.mu.Unlock()
	if err == nil && req.Stored != nil {
		req.Stored(o.describe())
	}
	return err
}

func (h handler) Copy(ctx context.Context, req *schemes.CopyRequest) (schemes.Info, error) {
	from, err := locate(ctx, req.From)
	if err != nil {
		return schemes.Info{}, err
	}
	to, err := locateNew(ctx, req.URL)
	if err != nil {
		return schemes.Info{}, err
	}
	header := h.headerFor(ctx, &req.UploadRequest)
	h.mu.Lock()
	defer h.mu.Unlock()
	source := h.objects.get(from)
	switch {
	case source == nil:
		return schemes.Info{}, noSuchKey()
	case source.version != req.Source.Version:
		return schemes.Info{}, replaced()
	}
	o := &object{data: source.data, sum: source.sum, header: header}
	if err := h.put(to, o, &req.UploadRequest); err != nil {
		return schemes.Info{}, err
	}
	return o.describe(), nil
}

func (h handler) Remove(ctx context.Context, req *schemes.Request) error {
	at, err := locate(ctx, req.URL)
	if err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	o := h.objects.get(at)
	if o == nil {
		return noSuchKey()
	}
	if err := checkConditions(req, false, o); err != nil {
		return err
	}
	h.objects.remove(at)
	return nil
}

func (h handler) RemoveBatch(ctx context.Context, _ *schemes.Request, files []schemes.Removal) ([]error, error) {
	errs := make([]error, len(files))
	for i, file := range files {
		errs[i] = h.Remove(ctx, &schemes.Request{URL: file.URL, IfUnchanged: file.IfUnchanged})
	}
	return errs, nil
}

// Rename is a copy and a removal in one step, so that a move makes the object that it would on s3.
// It refuses a folder, whose objects the client then moves one by one.
func (h handler) Rename(ctx context.Context, req *schemes.Request, newURL *uri.URL) error {
	from, err := locate(ctx, req.URL)
	if err != nil {
		return err
	}
	to, err := locateNew(ctx, newURL)
	if err != nil {
		return err
	}
	if strings.HasSuffix(from.key, "/") || strings.HasSuffix(to.key, "/") {
		return schemes.ErrIsDir
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	o := h.objects.get(from)
	switch {
	case o == nil:
		return noSuchKey()
	case req.IfUnchanged != nil && req.IfUnchanged.Version != o.version:
		return replaced()
	}
	asCopy := &schemes.UploadRequest{
		Request: schemes.Request{URL: newURL, Header: req.Header}, IfAbsent: req.NoReplace, Source: o.describe(), WithinStore: true,
	}
	asCopy.Source.URL = req.URL
	err = h.put(to, &object{data: o.data, sum: o.sum, header: h.headerFor(ctx, asCopy)}, asCopy)
	if err == nil && from != to {
		h.objects.remove(from)
	}
	return err
}
