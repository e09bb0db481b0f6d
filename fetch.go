// Package fetch opens any URL with one call. Success means the right bytes,
// and running it again is always safe.
//
//	r, err := fetch.Open(ctx, "ftp://ann:pw@example.org/pub/a.txt")
//	result, err := fetch.Download(ctx, "https://example.org/a.iso", "a.iso")
//
// The http, https, ftp, ftps, ftpes, file, mailto, data and gopher schemes are
// built in, and a [Registry] adds others, such as sftp, s3, gs, az and hf from the
// packages below schemes. Every scheme gets the same retries,
// resume, ranges, checksums, limits and progress.
//
// [Client.Create] gives a writer, and [Client.Upload] takes a reader. [WithHandler] gives one call
// a tenant's own key or account, and package schemes/mem stands in for a store in unit tests.
//
// A [Config] holds what a [Client]'s calls share, and an [Option] sets up one
// call. URLs are absolute, and are read as package uri describes. The package
// logs nothing, and reads no .netrc, unless it is asked to.
//
// An error is an [*Error]. It holds no secret, and [errors.Is] gives it the
// same meaning on every scheme.
package fetch

import (
	"context"
	"sync"
)

var defaultClient = sync.OnceValues(func() (*Client, error) { return New(Config{}) })

// Open reads a URL with the default client. See [Client.Open].
//
// The default client reads local files and private addresses. For a URL that a
// stranger supplied, use a client whose policy is [Untrusted].
func Open(ctx context.Context, url string, opts ...Option) (*Resource, error) {
	c, err := defaultClient()
	if err != nil {
		return nil, err
	}
	return c.Open(ctx, url, opts...)
}

// Stat describes a URL with the default client. See [Client.Stat].
func Stat(ctx context.Context, url string, opts ...Option) (Info, error) {
	c, err := defaultClient()
	if err != nil {
		return Info{}, err
	}
	return c.Stat(ctx, url, opts...)
}

// Download saves a URL with the default client. See [Client.Download].
func Download(ctx context.Context, url, path string, opts ...Option) (Result, error) {
	c, err := defaultClient()
	if err != nil {
		return Result{Status: Failed, Size: -1, Err: err}, err
	}
	return c.Download(ctx, url, path, opts...)
}
