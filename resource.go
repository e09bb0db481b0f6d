package fetch

import (
	"context"
	"io"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/download"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/stream/resource"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Info describes a resource. Its URL is where redirects ended, with the query
// and the fragment but without a login.
type Info = schemes.Info

// Resource is an open URL. It reconnects after a cut or a stall, so its reader sees
// only correct bytes or an error: [io.EOF] means that all of them arrived. Only
// Close may be called concurrently.
type Resource struct {
	ctx    context.Context
	reader *resource.Reader
	// version replaces the reader's, since whether a time proves one depends on when it was seen.
	version string
}

// Open starts reading a URL. It is safe to repeat: a mailto URL gives its
// message, and sends nothing. The context covers the reading too.
//
// Unless its policy says otherwise, a client reads local files and private
// addresses. See [Untrusted].
func (c *Client) Open(ctx context.Context, url string, opts ...Option) (*Resource, error) {
	h, err := c.handleAt(options.OpOpen, "open", url, opts)
	if err != nil {
		return nil, err
	}
	reader, err := open(ctx, h, h.Home)
	if err != nil {
		return nil, public(ctx, err)
	}
	return &Resource{ctx, reader, withVersion(reader.Info).Version}, nil
}

// open reads u, which is h's Home or lies below it.
func open(ctx context.Context, h remote.Handle, u *uri.URL) (*resource.Reader, error) {
	file, err := h.File(u)
	if err != nil {
		return nil, fault.Before("open", u, err)
	}
	file.OnProgress = h.Progress(u, "")
	return download.Open(ctx, file)
}

// WithRevalidation asks the server for a file's version again once it has been read, however
// small and old the file is, so that a rewrite during the reply is noticed. [Client.Download]
// and [Client.Copy] always do that. Other calls save the request for a file of up to
// 256 KiB that arrives at once and is over 10 minutes old. A checksum makes it needless.
func WithRevalidation() Option { return func(o *options.Options) { o.Revalidate = true } }

// Info describes the whole resource, even if only a range is read.
func (r *Resource) Info() Info {
	info := r.reader.Info
	info.Version = r.version
	return info
}

// ServedBy is as in [Result].
func (r *Resource) ServedBy() string { return r.reader.ServedBy }

// Read implements [io.Reader]. It streams, so a checksum's result comes with the
// last bytes. Use [Resource.WriteTo], as [io.Copy] does, to get none before that.
func (r *Resource) Read(p []byte) (int, error) {
	n, err := r.reader.Read(p)
	return n, public(r.ctx, err)
}

// WriteTo implements [io.WriterTo]. Where it can, it has the kernel do the
// copying. With a checksum, w gets nothing until all the content is verified. What
// passes 32 MiB waits in a private file in [os.TempDir], which nothing leaves behind.
// An error from that file or from w matches [ErrLocal].
func (r *Resource) WriteTo(w io.Writer) (int64, error) {
	n, err := r.reader.WriteTo(w)
	return n, public(r.ctx, err)
}

// Close releases the connections, and interrupts a read.
func (r *Resource) Close() error { return r.reader.Close() }

// Stat describes a URL without reading it, where the server allows that.
func (c *Client) Stat(ctx context.Context, url string, opts ...Option) (Info, error) {
	h, err := c.handleAt(options.OpStat, "stat", url, opts)
	if err != nil {
		return Info{}, err
	}
	var info Info
	err = h.TryWithMirrors(ctx, "stat", h.Home, func(u *uri.URL) (err error) {
		info, err = h.Stat(ctx, u)
		return err
	})
	return withVersion(info), public(ctx, err)
}

func withVersion(info Info) Info {
	if info.Mode.IsRegular() && info.Version == "" {
		info.Version = version.Of(info).String()
	}
	return info
}
