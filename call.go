package fetch

import (
	"cmp"
	"context"
	"iter"

	"github.com/fetch/fetch/internal/base/localpath"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/uri"
)

// handle applies a call's options, and checks that op takes them.
func (c *Client) handle(op options.Op, opts []Option) (remote.Handle, error) {
	return c.handleWith(options.New(op, opts))
}

// handleWith takes options that have been applied, and the error of checking them.
func (c *Client) handleWith(o *options.Options, err error) (remote.Handle, error) {
	if err == nil {
		err = c.checkLocal("the folder to save in", o.Dir)
	}
	if err != nil {
		return remote.Handle{}, err
	}
	return c.remote.NewHandle(o), nil
}

// handleAt is handle for a call about one URL, which becomes the handle's Home. name is the call's in its [Error].
func (c *Client) handleAt(op options.Op, name, url string, opts []Option) (remote.Handle, error) {
	u, parseErr := c.Resolve(nil, url)
	h, err := c.handle(op, opts)
	if parseErr != nil {
		u = nil
	}
	if isCopy := op == options.OpCopy || op == options.OpCopyAll; err == nil && u != nil && !isCopy { // a copy checks both its ends
		err = h.CheckServed(u)
	}
	return h.At(u), refusal(name, u, cmp.Or(err, parseErr))
}

// checkLocal refuses a URL where a path is expected.
func (c *Client) checkLocal(role, path string) error { return localpath.Check(role, path, c.schemes) }

// results converts the results of a run, which start starts once they are ranged over. Its error is the only result.
func results(ctx context.Context, name string, start func() (iter.Seq[transfer.Result], error)) iter.Seq[Result] {
	return func(yield func(Result) bool) {
		all, err := start()
		if err != nil {
			yield(resultOf(ctx, transfer.Failure(name, nil, err)))
			return
		}
		for result := range all {
			if !yield(resultOf(ctx, result)) {
				return
			}
		}
	}
}

// single returns the result of a call about one file, and its error.
func single(ctx context.Context, r transfer.Result) (Result, error) {
	result := resultOf(ctx, r)
	return result, result.Err
}

// failed is single for a call that was refused before it began.
func failed(name string, u *uri.URL, err error) (Result, error) {
	return single(context.Background(), transfer.Failure(name, u, err))
}

func resultOf(ctx context.Context, r transfer.Result) Result {
	result := Result{
		Index: r.Index, URL: r.URL, Path: r.Path, Status: Status(r.Status), Bytes: r.Bytes, Size: r.Size,
		ServedBy: r.ServedBy, Checksum: Checksum{r.Sum}, Err: public(ctx, r.Err),
	}
	if isFinding := result.Status == Missing || result.Status == Differs; r.Err != nil && !isFinding {
		result.Status = Failed
	}
	return result
}
