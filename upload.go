package fetch

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filekind"
	"github.com/fetch/fetch/internal/base/filename"
	"github.com/fetch/fetch/internal/disk/inherit"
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
// If r is an [os.File], a new file gets its permissions, as in [Client.Copy].
// A file that is there is replaced, unless [WithIfExists] says Skip, Rename or Fail. Those
// hold against another writer too, wherever the protocol allows. If the server then reports
// another size or digest than was sent, the error is [ErrChecksum].
//
// If the call fails while r is idle, one last read of r may still be under way.
// The error is also the result's Err.
func (c *Client) Upload(ctx context.Context, url string, r io.Reader, options ...Option) (Result, error) {
	call, u, err := c.newCall("upload", url, options)
	if err != nil {
		return Result{Size: -1}.failed(err), err
	}
	return call.upload(ctx, u, u, func(job upload.Job) (upload.Outcome, error) {
		if _, limitedAlready := r.(*Resource); !limitedAlready {
			job.Rate = c.rate
		}
		job.DescribeReader = describeReader(r)
		return job.FromReader(ctx, r)
	})
}

// describeReader gives the mode of a reader that is a local file. It returns nil for any other.
func describeReader(r io.Reader) func() Info {
	file, ok := r.(*os.File)
	if !ok {
		return nil
	}
	stat, err := file.Stat()
	if err != nil || !filekind.IsFile(stat) {
		return nil
	}
	info := Info{Size: stat.Size(), Mode: inherit.SourceMode(file, stat).Perm() | 0o400}
	return func() Info { return info }
}

// Copy streams one URL to another in constant memory, as [Client.Open] and
// [Client.Upload] would. If the target ends in a slash, the source gives the
// name. A login and headers are for the target, and checks are of the source.
// The target gets the source's media type, unless a Content-Type header is given.
// A new local or SFTP file gets the permissions of a local or SFTP source, within its umask.
func (c *Client) Copy(ctx context.Context, source, target string, options ...Option) (Result, error) {
	to, home, err := c.newCall("upload", target, options)
	from, sourceURL, sourceErr := c.newCall("open", source, options)
	if err = cmp.Or(sourceErr, err); err != nil {
		return Result{Size: -1}.failed(err), err
	}
	to.settings = to.settings.forTarget()
	from.settings.revalidates = true
	from.settings.login, from.settings.progress = from.settings.login.elsewhere(home), nil
	u := home
	isBucket := home.Literal() && home.Path() == ""
	if isBucket || strings.HasSuffix(home.Path(), "/") {
		names := filename.Segments(sourceURL)
		u = home.Join(names[len(names)-1])
	}
	if from.settings.queues {
		var release func()
		ctx, release, err = c.dispatcher.AcquireSlots(ctx, sourceURL, u)
		if err != nil {
			return uploaded(u, upload.Outcome{Size: -1}, err)
		}
		defer release()
	}
	result, err := to.upload(ctx, home, u, func(job upload.Job) (upload.Outcome, error) {
		job.Altered = from.settings.checks.Partial || from.settings.decode
		if !job.IfAbsent {
			from.replaced = upload.Replaced(ctx, job.Target)
		}
		return job.FromResource(ctx, func() (*resource.Reader, error) { return from.open(ctx, sourceURL, sourceURL) })
	})
	if from.isUnchanged(err) {
		return Result{URL: result.URL, Status: Unchanged, Size: -1}, nil
	}
	return result, err
}

// WithKeepEqual makes an upload or a copy leave a target that has the same bytes as it is, and
// report [Unchanged]. A target of the same size is read to find out, unless its server states a
// digest. A source that can be read only once is sent in any case, and so is one whose object in
// a store lacks a header that is given, such as Cache-Control.
func WithKeepEqual() Option { return func(s *settings) { s.keepEqual = true } }

// forTarget leaves out what a copy's source obeys.
func (s *settings) forTarget() *settings {
	return &settings{
		login: s.login, publicHeader: s.publicHeader, jar: s.jar, standing: s.standing,
		replies: s.replies, progress: s.progress, maxSize: s.maxSize, saving: s.saving, keepEqual: s.keepEqual,
	}
}

// upload gives send the job of storing a file at u, unless what is there already is to stay.
func (c call) upload(ctx context.Context, home, u *uri.URL, send func(upload.Job) (upload.Outcome, error)) (Result, error) {
	at := func(u *uri.URL) *stream.Source { return c.caller(home).Source(u, stream.Use{}) }
	s := c.settings
	choice := s.saving.IfExists
	expected, err := c.expect(u)
	job := upload.Job{
		Target: at(u), Expected: expected, DryRun: s.saving.DryRun, KeepsEqual: s.keepEqual,
		IfAbsent: choice == Skip || choice == Rename || choice == Fail,
	}
	namer := upload.NewNamer(u, at)
	switch err = cmp.Or(s.checkUpload(u), err); {
	case err != nil:
	case choice == Rename:
		job.NextTarget = namer.Next
		job.Target, err = namer.Next(ctx)
	case job.IfAbsent:
		job.Taken, err = upload.IsTaken(ctx, job.Target)
	}
	outcome := upload.Outcome{Size: -1}
	switch {
	case err != nil:
	case job.Taken && !job.KeepsEqual:
		err = fault.ErrTaken
	default:
		job.Progress = c.progress(namer.URL)
		outcome, err = send(job)
	}
	switch isTaken := errors.Is(err, fault.ErrTaken); {
	case isTaken && choice == Skip:
		return Result{URL: u.Redacted(), Status: Skipped, Size: -1}, nil
	case isTaken:
		err = fault.Mark(fault.ChooseIfExists, fault.ErrTaken)
	}
	return uploaded(namer.URL, outcome, err)
}

// checkUpload returns why an upload to u cannot be done as the options ask.
func (s *settings) checkUpload(u *uri.URL) error {
	if s.checks.Partial {
		return fault.Invalid("an upload takes no range; give it a reader of just those bytes")
	}
	if s.saving.Mode != 0 {
		return fault.Invalid("an upload sets no mode")
	}
	return cmp.Or(upload.CheckTarget(u), s.checkUnconditional(), s.checkOnePlace())
}

func uploaded(u *uri.URL, outcome upload.Outcome, err error) (Result, error) {
	result := Result{URL: u.Redacted(), Status: Saved, Bytes: outcome.Bytes, Size: outcome.Size}
	if outcome.WasEqual {
		result.Status = Unchanged
	}
	if err != nil {
		result = result.failed(refusal("upload", u, err))
	}
	return result, result.Err
}
