package fetch

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/batch/naming"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/download"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/uri"
)

var errRepeated = errors.New("the batch already has this file")

// item is one file to save.
type item struct {
	call
	index int
	url   *uri.URL
	// dir is trusted, and name is confined to it.
	dir, name string
	// named says that the caller chose the target, and open that a server may.
	named, open bool
	// trust is in whoever chose the URL, and so sum and the URL's fragment.
	sum    checksum.Sum
	trust  checksum.Trust
	listed *Info
	// claimed is the key under which the batch gave the item its name, or
	// found it to be a repeat.
	claimed  string
	isRepeat bool
}

func (it *item) path() string { return filepath.Join(it.dir, it.name) }

func (it *item) result() Result {
	return Result{Index: it.index, URL: it.url.Redacted(), Path: it.path(), Size: -1}
}

// identity is the same for two items if fetching one does for both.
func (it *item) identity() string { return it.url.WithoutFragment().String() + " " + it.sum.String() }

// saver holds what the downloads of one call share.
type saver struct {
	settings download.Settings
	names    naming.Rules
	folders  disk.Folders

	// mu makes a claim and its entry in repeats one step.
	mu      sync.Mutex
	claims  *naming.Claims
	repeats *repeats
}

func newSaver(c *Client, s *settings) *saver {
	foldsCase := disk.FoldsCase
	if s.dryRun { // finding out would write
		foldsCase = func(string) bool { return runtime.GOOS == "windows" || runtime.GOOS == "darwin" }
	}
	return &saver{
		names:   naming.Rules{Charset: c.config.Charset, KeepPath: s.keepPath},
		claims:  naming.NewClaims(foldsCase),
		repeats: newRepeats(),
		settings: download.Settings{
			IfExists: download.IfExists(s.ifExists), Sync: s.sync, DryRun: s.dryRun,
			Offset: s.offset, End: s.end, Decoded: s.decode,
			Segments: min(s.segments, c.config.Connections), MaxSegments: c.config.Connections,
			Patience: 2 * c.config.StallTimeout, Logger: c.config.Logger,
		},
	}
}

func (s *saver) close() { s.folders.Close() }

// itemFor lets the URL give the name, if that is empty.
func (s *saver) itemFor(c call, u *uri.URL, dir, name string) *item {
	it := &item{call: c, url: u, dir: dir, name: name, named: name != "", trust: checksum.Given}
	if name == "" {
		it.name, it.open = s.names.File(u), c.serverName
	}
	return it
}

func (s *saver) claim(it *item) error {
	key := it.path()
	if it.ifExists == Rename { // each will find a name of its own
		key += it.identity()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	verdict := s.claims.Take(key, it.identity())
	if verdict == naming.Contested {
		return errContested(it.path())
	}
	it.claimed, it.isRepeat = it.path()+it.identity(), verdict == naming.Repeated
	if it.isRepeat {
		return errRepeated
	}
	s.repeats.begin(it)
	return nil
}

func errContested(path string) error {
	return fault.New(fs.ErrExist, "another URL also wants the name %s; use --keep-path, --if-exists rename, or out= lines in a list", path)
}

// claimLinked claims the file that the item's name leads to.
func (s *saver) claimLinked(it *item, path string) error {
	if s.claims.Take(path, it.identity()) == naming.Contested {
		return errContested(path)
	}
	return nil
}

// conclude returns the results that are known once an item has this one: its
// own, unless it is a repeat that has to wait, and those of its repeats.
func (s *saver) conclude(it *item, result Result) []Result {
	if it.claimed == "" {
		return []Result{result}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if it.isRepeat {
		return s.repeats.follow(it)
	}
	return append([]Result{result}, s.repeats.end(it, result.Err)...)
}

func (s *saver) save(ctx context.Context, it *item) Result {
	expected, err := it.expect(it.url, it.trust)
	expected = expected.With(it.sum, it.trust)
	if err == nil && !it.open {
		expected, err = it.addListed(expected, it.url, filepath.ToSlash(it.name))
	}
	if err = cmp.Or(ctx.Err(), err, checkMailFragment(it.url)); err != nil {
		return it.result().failed(refusal("download", it.url, err))
	}
	folder, release := s.folders.Get(it.dir)
	defer release()
	job := s.jobFor(it, expected)
	job.Folder = folder
	result := it.result()
	if it.progress != nil {
		job.Progress = func(name string, done, size int64) {
			it.progress(Progress{it.index, result.URL, filepath.Join(it.dir, name), done, size})
		}
	}
	outcome, err := download.Run(ctx, *job, &s.settings)
	it.name = outcome.Name
	result.Path, result.Status, result.Bytes, result.Size = it.path(), Status(outcome.Status), outcome.Bytes, outcome.Size
	if err != nil {
		return result.failed(failure("download", job.Source, err))
	}
	return result
}

func (s *saver) jobFor(it *item, expected checksum.Expected) *download.Job {
	job := &download.Job{
		Name: it.name, Named: it.named, CallerChose: it.trust.FromCaller && !it.open,
		Listed: it.listed, Expected: expected, Guard: it.guard(it.url, it.name),
		Claim: func(path string) error { return s.claimLinked(it, path) },
	}
	if it.open {
		job.Guard = it.guard(it.url) // the name so far may be a made-up index.html
		job.Settle = func(info Info) (string, checksum.Expected, error) {
			expected, err := it.addListed(expected, it.url, filepath.ToSlash(it.name), info.Name)
			it.name = s.names.Renamed(it.name, info)
			if err == nil {
				err = s.claim(it)
			}
			return it.name, expected, err
		}
	}
	job.Source = it.source(it.url, reading{expected: expected, guard: job.Guard})
	return job
}
