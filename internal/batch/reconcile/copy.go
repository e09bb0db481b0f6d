package reconcile

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/batch"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/download"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// copier brings single files up to date. It is safe for concurrent use.
type copier struct {
	*run
	saver *batch.Saver
	// saving is the scope of a download that decides by itself, and replacing of one that need not.
	saving, replacing batch.Scope
	// buffers bounds what the uploads to a store hold in memory.
	buffers *semaphore.Weighted
	// provideTarget makes the target's folder, once.
	provideTarget func() error
	times         timeKeeping
	// tagsMislead says that a version which looks like an MD5 has proved to be none.
	tagsMislead atomic.Bool
	apart       distinctness
}

func newCopier(r *run) *copier {
	c := &copier{run: r, saver: batch.NewSaver(r.dryRun), saving: *r.job.Scope, buffers: semaphore.NewWeighted(maxBuffered)}
	c.saving.Download.KeepsEqual = true
	c.saving.Download.Sync = c.saving.Download.Sync || r.job.Move
	c.replacing = c.saving
	c.replacing.Download.IfExists, c.replacing.Download.KeepsEqual = download.Overwrite, false
	c.provideTarget = sync.OnceValue(c.makeTarget)
	return c
}

func (c *copier) close() { c.saver.Close() }

// copy reports what becomes of f, though maybe only after it has returned.
func (c *copier) copy(f *file) {
	if !c.resolveLink(f) {
		return
	}
	if f.isFolder() {
		c.copyFolder(f)
		return
	}
	c.sourceFiles.Add(1)
	isCopied, err := c.examine(f)
	switch {
	case err != nil:
		c.finish(f, c.failure(f, err))
	case isCopied:
		c.finish(f, c.outcome(f, download.Unchanged))
	case c.job.Check && f.old == nil:
		c.report(c.outcome(f, download.Missing))
	case c.job.Check:
		c.report(c.outcome(f, download.Differs))
	case c.dryRun:
		c.finish(f, c.outcome(f, download.Saved))
	case c.target.isLocal():
		c.finish(f, c.save(f))
	default:
		c.newDelivery(f).attempt()
	}
}

// resolveLink lets a link stand for its file. It reports anything else that is no file or folder, and returns false.
func (c *copier) resolveLink(f *file) (ok bool) {
	if kindOf(f.info.Mode) != aLink {
		return true
	}
	if f.info.Mode.Type() == fs.ModeSymlink {
		info, err := c.source.Site.Stat(c.ctx, f.url)
		if err == nil && info.Mode.IsRegular() {
			f.info = info
			return true
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ELOOP) {
			c.report(c.failure(f, err))
			return false
		}
	}
	c.warn("skipped what is not a file, or a link to one", f.url)
	c.report(c.outcome(f, download.Skipped))
	return false
}

// examine reports whether the target is known to have f already.
func (c *copier) examine(f *file) (isCopied bool, err error) {
	if f.mayBeTaken && !c.dryRun {
		taken, err := c.target.has(c.ctx, f.path)
		if taken || err != nil {
			return false, cmp.Or(err, errContested(f))
		}
	}
	for _, step := range []func(*file) error{c.sharpen, c.settle} {
		if err := step(f); err != nil {
			return false, err
		}
	}
	if c.job.Move || !f.mayBeOld() || c.target.isLocal() && !isSameSecond(f.info.ModTime, f.old.time()) {
		if err := c.checkDistinct(f); err != nil {
			return false, err
		}
	}
	switch {
	case !f.mayBeOld():
		return false, nil
	case c.job.Move && !c.dryRun: // no time is evidence enough to remove the source
		return c.sameBytes(f)
	case c.target.isLocal():
		return c.isSaved(f)
	}
	return c.isUploaded(f)
}

// sharpen asks about a file of which a listing for people says too little.
func (c *copier) sharpen(f *file) error {
	isEnough := f.old == nil && (f.info.ModTime.IsZero() || isSettled(f.info, time.Now()))
	if !f.info.Approximate && f.info.Size >= 0 || isEnough {
		return nil
	}
	info, err := c.source.Site.Stat(c.ctx, f.url)
	switch {
	case err != nil:
		return err
	case info.Mode.IsDir() || dispatch.LedToFolder(f.url, info):
		return schemes.ErrIsDir
	case !info.ModTime.IsZero() || info.Version != "":
		f.info = info
	}
	return nil
}

// isSaved leaves the question to the download, which knows a file's origin, unless that cannot tell or will not run.
func (c *copier) isSaved(f *file) (bool, error) {
	if f.info.Approximate && f.info.Size == f.old.size && isSameSecond(f.info.ModTime, f.old.time()) {
		return true, nil
	}
	if !c.dryRun {
		return false, nil
	}
	outcome := c.save(f)
	if outcome.Err != nil || outcome.Status == download.Unchanged {
		return true, outcome.Err
	}
	if c.job.Check || f.info.Approximate || f.info.ModTime.IsZero() {
		return c.sameBytes(f)
	}
	return false, nil
}

func (c *copier) save(f *file) batch.Outcome {
	listed := batch.Listed{URL: f.url, Home: c.source.URL, Info: &f.info, Dir: c.target.Dir, Name: filepath.Join(f.path...)}
	if f.info.Approximate && isSettled(f.info, time.Now()) {
		listed.RoughTime = f.info.ModTime
	}
	scope := &c.saving
	if c.job.Move && !c.dryRun {
		scope = &c.replacing
	}
	f.changed = c.changeTime(f)
	outcome := c.saver.Save(c.ctx, scope, listed)
	f.read = outcome.Version
	return outcome
}

// outcome names a download by its source and its path, and an upload by its target.
func (c *copier) outcome(f *file, status download.Status) batch.Outcome {
	outcome := c.target.outcome(f.path, f.isFolder(), status)
	if c.target.isLocal() {
		outcome.URL = f.url.Redacted()
	}
	if !f.info.Approximate {
		outcome.Size = f.info.Size
	}
	return outcome
}

func (c *copier) failure(f *file, err error) batch.Outcome {
	outcome := c.outcome(f, "")
	outcome.Err = fault.Before("sync", f.url, err)
	return outcome
}

// finish reports a copy, and then removes the source of one that is moved.
func (c *copier) finish(f *file, outcome batch.Outcome) {
	if c.job.Move && errors.Is(outcome.Err, fs.ErrNotExist) && c.hasVanished(f) {
		c.report(c.outcome(f, download.Skipped))
		return
	}
	c.report(outcome)
	if c.job.Move && outcome.Err == nil {
		c.report(c.removeSource(f))
	}
}

func (c *copier) warn(message string, u *uri.URL) {
	c.job.Scope.Download.Logger.WarnContext(c.ctx, message, "url", u.Redacted())
}
