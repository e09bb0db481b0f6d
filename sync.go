package fetch

import (
	"context"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/localpath"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/run/reconcile"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/uri"
)

// Sync makes the folder target hold what the folder source holds. Each is a URL or, without
// a scheme, a local path. Missing folders are made, each file appears whole or not at all,
// and a second run transfers only what changed. Nothing is removed unless an option says so.
// New files and folders get their sources' permissions, as in [Client.Copy].
//
// It records which files were equal in the folder "sync" of [Config.CacheDir] or, without
// one, in "fetch/sync" of [os.UserCacheDir]. Those records only save work, and may be deleted.
//
// The results come as from [Client.DownloadAll]. One for a remote target has the file's URL
// there. A side that cannot do its part is [errors.ErrUnsupported], and sides that overlap
// are [ErrBlocked]. A login and headers are for the target or, if that is local, for the
// source. So is a password, if the target is a store, which takes none. There a header such as
// Cache-Control reaches the unchanged objects too.
func (c *Client) Sync(ctx context.Context, source, target string, opts ...Option) iter.Seq[Result] {
	return func(yield func(Result) bool) {
		var local transfer.Disk
		defer local.Close()
		results(ctx, "sync", func() (iter.Seq[transfer.Result], error) {
			h, err := c.handle(options.OpSync, slices.Concat([]Option{WithBatch(), WithRecursion()}, opts))
			if err != nil {
				return nil, err
			}
			job, err := c.syncJob(h, &local, source, target)
			if err != nil {
				return nil, err
			}
			return reconcile.Run(ctx, job), nil
		})(yield)
	}
}

// WithDelete makes a sync remove from its target what the source lacks. That is done last, only
// if all else succeeded, and only once the source has been asked again. It never follows a symlink,
// and keeps part files and what the other options leave out.
//
// It removes nothing, and fails with [ErrBlocked], if the source has no files, or if more
// than 10 files would go and under a tenth of the target's be left.
func WithDelete() Option { return func(o *options.Options) { o.Delete = true } }

// WithMaxDelete makes [WithDelete] remove nothing, and fail with [ErrBlocked], if it would remove
// more files than that. This replaces the rule about a tenth. It limits [Client.RemoveAll] in the same way.
func WithMaxDelete(files int) Option {
	return func(o *options.Options) {
		o.Require(files >= 0, "the number of deletions cannot be negative")
		o.MaxDelete = &files
	}
}

// WithMove makes a sync remove each file from its source, once a separate copy is flushed
// and verified, and the source is still the version that was read. Folders stay. So does an
// object whose user metadata the target does not hold, with [ErrBlocked].
func WithMove() Option { return func(o *options.Options) { o.Move = true } }

// WithCheck makes a sync compare content and change nothing. It reports each
// file as [Unchanged], [Missing], [Extra] or [Differs].
func WithCheck() Option { return func(o *options.Options) { o.Check = true } }

func (c *Client) syncJob(h remote.Handle, local *transfer.Disk, source, target string) (job reconcile.Job, err error) {
	h.SkipsCache = true
	if job.Source, err = c.syncSide(local, source, &options.Save{}); err != nil {
		return job, err
	}
	if job.Target, err = c.syncSide(local, target, &h.Options.Save); err != nil {
		return job, err
	}
	// A path to save in is no URL, so the policy has no say in it, as for a download.
	if err := c.dispatcher.CheckScheme(job.Source.URL); err != nil {
		return job, err
	}
	if err := c.dispatcher.CheckScheme(job.Target.URL); err != nil && c.isURL(target) {
		return job, err
	}
	if err := h.CheckServed(job.Source.URL, job.Target.URL); err != nil {
		return job, err
	}
	atSource, atTarget := c.shareLogin(h.Options.Login, job)
	job.Source.Remote = h.At(job.Source.URL).Changed(func(o *options.Options) { o.Login = atSource })
	job.Target.Remote = h.ForTarget(job.Target.URL).Changed(func(o *options.Options) { o.Login = atTarget })
	job.Source.Remote.MarkLinks, job.Target.Remote.MarkLinks = h.Options.Move, true
	job.StateDir = c.recordsDir("sync")
	return job, nil
}

// recordsDir returns the folder for one kind of record. It is empty if there is no cache folder, and the user has none either.
func (c *Client) recordsDir(kind string) string {
	if c.config.CacheDir != "" {
		return filepath.Join(c.config.CacheDir, kind)
	}
	userCache, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(userCache, "fetch", kind)
}

// syncSide returns the folder at a URL, or at a path below the folder of save. Its handle is yet to be set.
func (c *Client) syncSide(local *transfer.Disk, text string, save *options.Save) (*transfer.Folder, error) {
	var u *uri.URL
	var dir string
	var err error
	switch {
	case text == "":
		err = fault.Invalid(`a source or target is empty; the current folder is "."`)
	case !c.isURL(text):
		dir = localpath.Cleanable(save.Path(text))
		u, err = disk.URL(dir)
	default:
		if u, err = c.Resolve(nil, text); err == nil {
			err = checkWholeName(u)
		}
		if err == nil && u.Scheme() == "file" {
			dir, err = disk.Path(u)
		}
	}
	switch {
	case err != nil:
		return nil, err
	case dir != "":
		return local.Folder(remote.Handle{}, dir, asFolder(u)), nil
	}
	return transfer.OnServer(remote.Handle{}, asFolder(u)), nil
}

func asFolder(u *uri.URL) *uri.URL {
	if u.Opaque() || strings.HasSuffix(u.Path(), "/") {
		return u
	}
	return u.Join("")
}

func (c *Client) isURL(text string) bool { return localpath.IsURL(text, c.schemes) }

// shareLogin returns what of a sync's login each side may be sent.
func (c *Client) shareLogin(l options.Login, job reconcile.Job) (atSource, atTarget options.Login) {
	source, target := job.Source.URL, job.Target.URL
	isOneAccount := source.Origin() == target.Origin() && (source.User() == "" || source.User() == l.Credential.User)
	if job.Target.IsLocal() || isOneAccount {
		return l, l
	}
	atSource, atTarget = l.ForOtherThan(target), l
	if c.dispatcher.Traits(target.Scheme()).NoPassword && !job.Source.IsLocal() {
		atSource.Credential, atTarget.Credential = l.Credential, Credential{}
	}
	return atSource, atTarget
}
