// Package mem is an object store in memory. It stands in for s3, so that code
// which uploads can be tested with no server:
//
//	var store mem.Store
//	registry.Register("s3", store.New)
//
// It can have any other name too, or serve one bucket beside a real s3, as the
// Handler of an OriginConfig. A test fills and inspects it through a client.
//
// A URL is SCHEME://BUCKET/KEY, and the key is literal. An object keeps its media type, its
// user metadata (X-Amz-Meta-*), the fields that it is served with, such as Cache-Control,
// and the names of its storage class and encryption. A write is atomic, and heeds the
// client's conditions, and a caller's If-Match or "If-None-Match: *".
//
// # Differences from s3
//
//   - Buckets need no creating. One that holds nothing is empty rather than missing,
//     and SCHEME:// lists only those that hold something.
//   - Rename works, where s3 gives [errors.ErrUnsupported]. A move within a bucket
//     uses it, and makes the same objects as on s3.
//   - Presign gives [errors.ErrUnsupported], since no server could answer the link.
//   - A version changes with each write, even of the same bytes, and is no MD5. Every object
//     has a SHA-256 as its digest, in listings too.
//   - There are no logins, and nothing is encrypted or archived. Other headers have no effect,
//     such as tags, ACLs, checksums and conditions on a read.
//   - There are no replies for WithReplies, an upload never resumes, and the texts of errors differ.
package mem

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"sync"

	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Store holds buckets of objects. The zero value is empty and ready for use. It is safe for
// concurrent use, and several clients may share one. It must not be copied after first use.
type Store struct {
	// pageSize is the most entries on a page of a listing. 0 means 1,000, as on S3.
	pageSize int

	// mu guards the rest.
	mu      sync.RWMutex
	objects index
	writes  uint64
}

// New is a [schemes.Factory]. All the handlers that it makes serve the objects of s.
func (s *Store) New(env *schemes.Env) (schemes.Handler, error) {
	return handler{Store: s, env: env}, nil
}

// handler is one client's access to a store.
type handler struct {
	*Store
	env *schemes.Env
}

// Traits are those of s3, so that a client treats the two alike.
func (handler) Traits() schemes.Traits {
	return schemes.Traits{LiteralPaths: true, NoFolders: true, ManyConnections: true, NoPassword: true, Encrypted: true, MaxRemovals: 250}
}

// locate returns the name of the object at u. It fails once ctx has ended.
func locate(ctx context.Context, u *uri.URL) (name, error) {
	bucket := u.Host()
	isBucketName := strings.Trim(bucket, ".") != "" && u.Port() == 0 && !strings.ContainsAny(bucket, "%:")
	if !isBucketName {
		return name{}, &schemes.StatusError{Message: fmt.Sprintf("write %s://BUCKET/KEY", u.Scheme()), Kind: fs.ErrInvalid}
	}
	return name{bucket: bucket, key: strings.Join(u.Segments(), "/")}, ctx.Err()
}

// refusal returns an error with the status that S3 would answer with. kind may be nil.
func refusal(code int, kind error, reason string) error {
	return &schemes.StatusError{Code: code, Message: fmt.Sprintf("%d %s: %s", code, http.StatusText(code), reason), Kind: kind}
}

func noSuchKey() error { return refusal(http.StatusNotFound, fs.ErrNotExist, "no such key") }

func (h handler) find(ctx context.Context, u *uri.URL) (*object, error) {
	at, err := locate(ctx, u)
	if err != nil {
		return nil, err
	}
	h.mu.RLock()
	defer h.mu.RUnlock()
	if o := h.objects.get(at); o != nil {
		return o, nil
	}
	return nil, noSuchKey()
}

func (h handler) Stat(ctx context.Context, req *schemes.Request) (schemes.Info, error) {
	o, err := h.find(ctx, req.URL)
	if err != nil {
		return schemes.Info{}, err
	}
	return o.describe(), nil
}

func (h handler) Open(ctx context.Context, req *schemes.Request) (*schemes.Response, error) {
	o, err := h.find(ctx, req.URL)
	if err != nil {
		return nil, err
	}
	offset := min(req.Offset, int64(len(o.data)))
	data := o.data[offset:]
	if req.Length > 0 {
		data = data[:min(req.Length, int64(len(data)))]
	}
	return &schemes.Response{Info: o.describe(), Body: io.NopCloser(bytes.NewReader(data)), Offset: offset, Steady: true}, nil
}
