package reconcile

import (
	"errors"
	"io"
	"time"

	"github.com/fetch/fetch/internal/base/digest"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/download"
	"github.com/fetch/fetch/internal/format/htmlpage"
	"github.com/fetch/fetch/internal/run"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/internal/stream/resource"
	"github.com/fetch/fetch/internal/upload"
	"github.com/fetch/fetch/schemes"
)

const (
	// An upload to a store holds up to maxParts in memory, and all of them together maxBuffered.
	maxParts    = 40 << 20
	maxBuffered = 96 << 20
)

var errChanged = fault.New(schemes.ErrChanged, "the source changed while it was being copied")

// storeAlgorithms are those by which the stores describe an object.
var storeAlgorithms = []string{"md5", "crc32c"}

// upload sends f to path on a server, and starts again if its source changes. A move replaces
// only the file that it saw there: a slow one could otherwise undo a later run's, whose source is gone.
func (c *copier) upload(f *file, path []string) (run.Outcome, *schemes.Info) {
	to := c.target.transfer(c.target.URL.Join(path...))
	job := upload.Job{
		Target: to, MustStay: true, Progress: c.progress(f), Listed: &f.info, Rewrites: f.lacksHeader,
		ModTime: func(opened schemes.Info) time.Time { return timeFor(f, opened) },
	}
	if c.job.Move {
		job.IfAbsent, job.IfUnchanged = f.old == nil, f.old
	}
	outcome := c.outcome(f, download.Saved)
	for {
		sent, err := c.send(f, job)
		outcome.Bytes, outcome.Size = outcome.Bytes+sent.Bytes, sent.Size
		hasSourceChanged := errors.Is(err, schemes.ErrChanged) && !errors.Is(err, fault.ErrReplaced)
		if hasSourceChanged && to.Restart(c.ctx, err, true) == nil {
			continue
		}
		if err == nil && c.job.Scope.Download.Sync {
			err = c.target.flush(c.ctx, path)
		}
		outcome.Err = to.Failure("upload", err)
		return outcome, sent.Stored
	}
}

func (c *copier) send(f *file, job upload.Job) (upload.Outcome, error) {
	if c.target.isStore() {
		held := int64(maxParts)
		if f.info.Size >= 0 {
			held = min(f.info.Size, maxParts)
		}
		if err := c.buffers.Acquire(c.ctx, held); err != nil {
			return upload.Outcome{Size: -1}, err
		}
		defer c.buffers.Release(held)
	}
	var hashers []*digest.Verifier
	sent, err := job.FromResource(c.ctx, func() (*resource.Reader, error) {
		hashers = nil
		for _, algorithm := range storeAlgorithms {
			if c.job.Move {
				hashers = append(hashers, digest.NewHasher(algorithm, -1))
			}
		}
		return c.openForUpload(f, hashers)
	})
	f.sums = nil
	for i := 0; err == nil && i < len(hashers); i++ {
		f.sums = append(f.sums, hashers[i].Sum())
	}
	return sent, err
}

func (c *copier) progress(f *file) func(done, size int64) {
	report := c.job.Scope.Progress
	if report == nil {
		return nil
	}
	url := c.target.URL.Join(f.path...).Redacted()
	return func(done, size int64) { report(run.Progress{URL: url, Done: done, Size: size}) }
}

// openForUpload notes in f which version is read, and shows its bytes to the hashers.
func (c *copier) openForUpload(f *file, hashers []*digest.Verifier) (*resource.Reader, error) {
	site := c.source.Site
	expected, err := c.job.Scope.Checks.Direct(f.url, site.TrustIn(c.source.URL))
	if err != nil {
		return nil, err
	}
	use := stream.Use{Checksums: expected, Paced: true, Listed: f.listed}
	if !c.job.Scope.AcceptHTML {
		use.Screen = c.guardFor(f).Check
	}
	source := site.Caller.Source(f.url, use)
	var opened schemes.Info
	f.readAt = time.Now()
	r, err := resource.Open(c.ctx, source, resource.Options{Segments: 1, Verify: func(body io.Reader, length int64, confirm func() error) io.Reader {
		for _, hasher := range hashers {
			body = io.TeeReader(body, hasher)
		}
		return expected.Reader(body, length, func() error {
			if err := confirm(); err != nil || !c.job.Move {
				return err
			}
			return c.checkStillThere(source, opened)
		})
	}})
	if err != nil {
		return nil, err
	}
	if dispatch.LedToFolder(f.url, r.Info) {
		r.Close()
		return nil, source.Failure("open", schemes.ErrIsDir)
	}
	opened, f.read = r.Info, source.StampOf(r.Info)
	return r, nil
}

func (c *copier) guardFor(f *file) *htmlpage.Guard {
	guard := &htmlpage.Guard{Names: []string{dispatch.BaseName(f.url)}}
	if f.old != nil {
		guard.Replaced = upload.Replaced(c.ctx, c.target.transfer(c.target.URL.Join(f.path...)))
	}
	if !f.info.Approximate {
		guard.ListedSize = max(f.info.Size, 0)
	}
	return guard
}

// checkStillThere comes before the last bytes of a file that is moved, for a target that checks
// no condition. If another run has moved the file meanwhile, the target may have a newer one by now.
func (c *copier) checkStillThere(source *stream.Source, opened schemes.Info) error {
	now, err := source.Fork().StatUnqueued(c.ctx)
	if err != nil {
		return err
	}
	return errorIf(version.Changed(opened, now), errChanged)
}
