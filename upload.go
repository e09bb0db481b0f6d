package fetch

import (
	"cmp"
	"context"
	"io"
	"iter"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/run/put"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/uri"
)

// Upload stores what r holds at a URL. To write instead, use [Client.Create]. Wherever the protocol allows, a failure leaves
// the old file intact. An object store is sent a failed part again. Elsewhere Upload
// retries only if it can start again: r can seek, which also gives the length, or is
// short or unread. If r is a file that is written to meanwhile, the error is [ErrChanged].
//
// If r is an [os.File], a new file gets its permissions, as in [Client.Copy].
// A file that is there is replaced, unless [WithIfExists] says Skip, Rename or Fail. Those
// hold against another writer too, wherever the protocol allows. If the server then reports
// another size or digest than was sent, the error is [ErrChecksum].
//
// If the process is killed, the same call continues a large upload to a store, SFTP or FTP, and reports [Resumed]. r must then
// be able to seek, and is read from its start to prove that the server has those bytes. The record that this needs is kept in
// [Config.CacheDir], or else in "fetch/uploads" of [os.UserCacheDir]. What is not continued is removed.
//
// If the call fails while r is idle, one last read of r may still be under way.
// The error is also the result's Err.
func (c *Client) Upload(ctx context.Context, url string, r io.Reader, opts ...Option) (Result, error) {
	h, err := c.handleAt(options.OpUpload, "upload", url, opts)
	if err == nil && r == nil {
		err = fault.Invalid("the reader is nil")
	}
	if err != nil {
		return failed("upload", h.Home, err)
	}
	_, isThrottled := r.(*Resource)
	return single(ctx, transfer.Copy(ctx, &transfer.Item{Reader: r, ReaderIsThrottled: isThrottled, Target: transfer.OnServer(h, h.Home)}))
}

// Copy streams one URL to another in constant memory, as [Client.Open] and
// [Client.Upload] would. If the target ends in a slash, the source gives the
// name. A login and headers are for the target, and checks are of the source.
// The target gets the source's media type, unless a Content-Type header is given.
// A new local or SFTP file gets the permissions of a local or SFTP source, within its umask.
// Its time is that of the copy.
//
// Within one object store or WebDAV server, the server is asked to make the copy, unless a checksum, a range
// or decoding needs the bytes. The result's Bytes is then 0. If the server refuses, Copy streams.
func (c *Client) Copy(ctx context.Context, source, target string, opts ...Option) (Result, error) {
	h, err := c.handleAt(options.OpCopy, "upload", target, opts)
	from, sourceErr := c.Resolve(nil, source)
	if err = cmp.Or(refusal("open", nil, sourceErr), err); err == nil {
		err = h.CheckServed(from, h.Home)
	}
	if err != nil {
		return failed("upload", h.Home, err)
	}
	return single(ctx, put.One(ctx, h, from, h.Home))
}

// CopyAll copies several URLs into one folder in parallel, each as [Client.Copy] does, and yields the results
// as [Client.DownloadAll] does. folder need not end in a slash. Two sources of the same name are [io/fs.ErrExist]
// before anything is sent, unless [WithIfExists] says Rename. So are two names that the target turns out to take for one.
//
// With [WithRecursion], a source may be a folder, and the options that choose files apply. Unlike [Client.Sync], it sends every
// file and does not list the target, so the right to write is enough. The arguments are then read as in [Client.Move].
func (c *Client) CopyAll(ctx context.Context, sources []string, folder string, opts ...Option) iter.Seq[Result] {
	return results(ctx, "upload", func() (iter.Seq[transfer.Result], error) {
		h, err := c.handleAt(options.OpCopyAll, "upload", folder, append([]Option{WithBatch()}, opts...))
		urls := make([]*uri.URL, len(sources))
		for i := 0; i < len(sources) && err == nil; i++ {
			if urls[i], err = c.Resolve(nil, sources[i]); err == nil {
				err = h.CheckServed(urls[i], h.Home)
			}
		}
		if err != nil {
			return nil, err
		}
		return put.All(ctx, h, urls, h.Home), nil
	})
}

// WithKeepEqual makes an upload or a copy leave a target that has the same bytes as it is, and
// report [Unchanged]. A target of the same size is read to find out, unless its server states a
// digest. A source that can be read only once is sent in any case, and so is one whose object in
// a store lacks a header that is given, such as Cache-Control.
func WithKeepEqual() Option { return func(o *options.Options) { o.KeepEqual = true } }
