package fetch

import (
	"cmp"
	"context"
	"io"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filename"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/internal/stream/resource"
	"github.com/fetch/fetch/internal/upload"
	"github.com/fetch/fetch/uri"
)

// Upload stores what r holds at a URL. Wherever the protocol allows, a failure leaves
// the old file intact. An object store is sent a failed part again. Elsewhere Upload
// retries only if it can start again: r can seek, which also gives the length, or is
// short or unread. If r is a file that is written to meanwhile, the error is [ErrChanged].
//
// If the call fails while r is idle, one last read of r may still be under way.
// The error is also the result's Err.
func (c *Client) Upload(ctx context.Context, url string, r io.Reader, options ...Option) (Result, error) {
	call, u, err := c.newCall("upload", url, options)
	if err != nil {
		return Result{Size: -1}.failed(err), err
	}
	job, err := call.uploadJob(u, u)
	if err != nil {
		return uploaded(u, upload.Outcome{Size: -1}, err)
	}
	if _, limitedAlready := r.(*Resource); !limitedAlready {
		job.Rate = c.rate
	}
	outcome, err := job.FromReader(ctx, r)
	return uploaded(u, outcome, err)
}

// Copy streams one URL to another in constant memory, as [Client.Open] and
// [Client.Upload] would. If the target ends in a slash, the source gives the
// name. A login and headers are for the target, and checks are of the source.
// The target gets the source's media type, unless a Content-Type header is given.
func (c *Client) Copy(ctx context.Context, source, target string, options ...Option) (Result, error) {
	to, home, err := c.newCall("upload", target, options)
	from, sourceURL, sourceErr := c.newCall("open", source, options)
	if err = cmp.Or(sourceErr, err); err != nil {
		return Result{Size: -1}.failed(err), err
	}
	to.settings = to.settings.forTarget()
	from.settings.login, from.settings.progress = from.settings.login.elsewhere(home), nil
	u := home
	isBucket := home.Literal() && home.Path() == ""
	if isBucket || strings.HasSuffix(home.Path(), "/") {
		names := filename.Segments(sourceURL)
		u = home.Join(names[len(names)-1])
	}
	job, err := to.uploadJob(home, u)
	if err != nil {
		return uploaded(u, upload.Outcome{Size: -1}, err)
	}
	if from.settings.queues {
		var release func()
		ctx, release, err = c.dispatcher.TakeTurns(ctx, sourceURL, u)
		if err != nil {
			return uploaded(u, upload.Outcome{Size: -1}, err)
		}
		defer release()
	}
	job.Altered = from.settings.checks.Partial || from.settings.decode
	outcome, err := job.FromResource(ctx, func() (*resource.Reader, error) { return from.open(ctx, sourceURL, sourceURL) })
	if from.isUnchanged(err) {
		return Result{URL: u.Redacted(), Status: Unchanged, Size: -1}, nil
	}
	return uploaded(u, outcome, err)
}

// forTarget leaves out what a copy's source obeys.
func (s *settings) forTarget() *settings {
	return &settings{
		login: s.login, publicHeader: s.publicHeader, jar: s.jar, standing: s.standing,
		replies: s.replies, progress: s.progress, maxSize: s.maxSize, saving: s.saving,
	}
}

// uploadJob returns the upload to u, or why it cannot be done as the options ask.
func (c call) uploadJob(home, u *uri.URL) (upload.Job, error) {
	saving := c.settings.saving
	switch {
	case saving.IfExists != Update && saving.IfExists != Overwrite:
		return upload.Job{}, fault.Invalid("an upload always replaces an existing file")
	case c.settings.checks.Partial:
		return upload.Job{}, fault.Invalid("an upload takes no range; give it a reader of just those bytes")
	}
	expected, err := c.expect(u)
	job := upload.Job{Target: c.caller(home).Source(u, stream.Use{}), Expected: expected, DryRun: saving.DryRun, Progress: c.progress(u)}
	return job, cmp.Or(upload.CheckTarget(u), c.settings.checkUnconditional(), err)
}

func uploaded(u *uri.URL, outcome upload.Outcome, err error) (Result, error) {
	result := Result{URL: u.Redacted(), Status: Saved, Bytes: outcome.Bytes, Size: outcome.Size}
	if err != nil {
		result = result.failed(refusal("upload", u, err))
	}
	return result, result.Err
}
