package fetch

import (
	"cmp"
	"context"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/localpath"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/run/reconcile"
	"github.com/fetch/fetch/uri"
)

// Sync makes the folder target hold what the folder source holds. Each is a URL or, without
// a scheme, a local path. Missing folders are made, each file appears whole or not at all,
// and a second run transfers only what changed. Nothing is removed unless an option says so.
// New files and folders get their sources' permissions, as in [Client.Copy].
//
// It notes which files were equal in the folder "sync" of [Config.CacheDir] or, without
// one, in "fetch/sync" of [os.UserCacheDir]. Those notes only save work, and may be deleted.
//
// The results come as from [Client.DownloadAll]. One for a remote target has the file's URL
// there. A side that cannot do its part is [errors.ErrUnsupported], and sides that overlap
// are [ErrBlocked]. A login and headers are for the target or, if that is local, for the
// source. So is a password, if the target is a store, which takes none. There a header such as
// Cache-Control reaches the unchanged objects too.
func (c *Client) Sync(ctx context.Context, source, target string, options ...Option) iter.Seq[Result] {
	return func(yield func(Result) bool) {
		job, err := c.syncJob(source, target, options)
		if err != nil {
			yield(Result{Size: -1}.failed(&Error{Op: "sync", Err: err}))
			return
		}
		for outcome := range reconcile.Run(ctx, job) {
			if !yield(resultOf(outcome)) {
				return
			}
		}
	}
}

// WithDelete makes a sync remove from its target what the source lacks. That is done last, only
// if all else succeeded, and only once the source has been asked again. It never follows a link,
// and spares part files and what the other options leave out.
//
// It removes nothing, and fails with [ErrBlocked], if the source has no files, or if more
// than 10 files would go and under a tenth of the target's be left.
func WithDelete() Option { return func(s *settings) { s.syncing.Delete = true } }

// WithMaxDelete makes [WithDelete] remove nothing, and fail with [ErrBlocked], if it would remove
// more files than that. This replaces the rule about a tenth.
func WithMaxDelete(files int) Option {
	return func(s *settings) {
		s.require(files >= 0, "the number of deletions cannot be negative")
		s.syncing.MaxDelete = &files
	}
}

// WithMove makes a sync remove each file from its source, once a separate copy is flushed
// and verified, and the source is still the version that was read. Folders stay. So does an
// object whose user metadata the target does not hold, with [ErrBlocked].
func WithMove() Option { return func(s *settings) { s.syncing.Move = true } }

// WithCheck makes a sync compare content and change nothing. It reports each
// file as [Unchanged], [Missing], [Extra] or [Differs].
func WithCheck() Option { return func(s *settings) { s.syncing.Check = true } }

func asSync(s *settings) {
	s.isSync, s.selection.Recursive = true, true
	s.saving.DryRun = s.saving.DryRun || s.syncing.Check
}

func (c *Client) syncJob(source, target string, options []Option) (reconcile.Job, error) {
	options = slices.Concat([]Option{WithBatch()}, options, []Option{asSync})
	from, err := c.prepare(options)
	if err = cmp.Or(err, from.settings.checkSync()); err != nil {
		return reconcile.Job{}, err
	}
	job := reconcile.Job{Settings: from.settings.syncing, StateDir: c.syncStateDir()}
	if job.Source, err = c.syncSide(source, Saving{}); err != nil {
		return job, err
	}
	if job.Target, err = c.syncSide(target, from.settings.saving); err != nil {
		return job, err
	}
	// A path to save in is no URL, so the policy has no say in it, as for a download.
	if _, err := c.dispatcher.Handler(job.Source.URL); err != nil {
		return job, err
	}
	if _, err := c.dispatcher.Handler(job.Target.URL); err != nil && c.isURL(target) {
		return job, err
	}
	to := call{client: c, settings: from.settings.forTarget()}
	from.settings.login, to.settings.login = c.shareLogin(from.settings.login, job)
	job.Source.Site, job.Target.Site = from.Site(job.Source.URL), to.Site(job.Target.URL)
	job.Source.Site.Caller.Access.MarkLinks = job.Move
	job.Target.Site.Caller.Access.MarkLinks = true
	job.Scope = from.scope()
	job.Scope.Dir, job.Scope.Download.Cache = "", nil
	return job, nil
}

// syncStateDir is empty if there is no cache folder, and the user has none either.
func (c *Client) syncStateDir() string {
	if c.config.CacheDir != "" {
		return filepath.Join(c.config.CacheDir, "sync")
	}
	userCache, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(userCache, "fetch", "sync")
}

// checkSync refuses the options that would leave the target unlike the source, or go unheeded.
func (s *settings) checkSync() error {
	checks, syncing := s.checks, s.syncing
	s.require(checks.Given.IsZero() && len(checks.Files) == 0 && s.selection.SumsName == "" && !s.locked, "a sync takes no checksums")
	s.refuse(s.checkOnePlace())
	s.require(!checks.Partial && !s.decode, "a sync copies whole files, as they are stored")
	s.require(!s.selection.Glob && !s.selection.Links, "the source of a sync is one folder; choose its files with patterns to include")
	s.require(s.saving.Mode == 0, "a sync sets no modes")
	s.require(s.failed == nil, "a sync lists no failures: run it again")
	s.require(s.saving.IfExists == Update, "a sync replaces the files that differ, and no others")
	s.require(!syncing.Move || !syncing.Delete, "a move empties the source, so the next run would delete the copies")
	s.require(!syncing.Check || !syncing.Move, "a check changes nothing, so it cannot move")
	s.require(syncing.MaxDelete == nil || syncing.Delete, "a limit on deletions is for a sync that deletes")
	return s.err
}

// syncSide reads a URL, or a path that is below the folder of saving.
func (c *Client) syncSide(text string, saving Saving) (side reconcile.Side, err error) {
	switch {
	case text == "":
		return side, fault.Invalid(`a sync needs a source and a target; the current folder is "."`)
	case c.isURL(text):
		side.URL, err = c.parse(nil, text)
	default:
		side.Dir = saving.Path(text)
		side.URL, err = disk.URL(side.Dir)
	}
	if err != nil {
		return side, err
	}
	if side.Dir == "" && side.URL.Scheme() == "file" {
		side.Dir, err = disk.Path(side.URL)
	}
	side.URL = asFolder(side.URL)
	return side, cmp.Or(checkWholeName(side.URL), err)
}

func asFolder(u *uri.URL) *uri.URL {
	if u.Opaque() || strings.HasSuffix(u.Path(), "/") {
		return u
	}
	return u.Join("")
}

func (c *Client) isURL(text string) bool { return localpath.IsURL(text, c.schemes) }

// shareLogin returns what of a sync's login each side may be shown.
func (c *Client) shareLogin(l login, job reconcile.Job) (atSource, atTarget login) {
	source, target := job.Source.URL, job.Target.URL
	isOneAccount := source.Origin() == target.Origin() && source.User() == ""
	if job.Target.Dir != "" || isOneAccount {
		return l, l
	}
	atSource, atTarget = l.elsewhere(target), l
	if c.dispatcher.Traits(target.Scheme()).NoPassword && job.Source.Dir == "" {
		atSource.credential, atTarget.credential = l.credential, Credential{}
	}
	return atSource, atTarget
}
