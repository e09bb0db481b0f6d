package run

import (
	"cmp"
	"context"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/download"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/format/filesize"
	"github.com/fetch/fetch/internal/format/htmlpage"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// One saves a single URL at path. If that is empty or ends in a separator, the URL names the file.
func One(ctx context.Context, scope *Scope, u *uri.URL, path string) Outcome {
	dir, name := filepath.Split(path)
	if name == "." || name == ".." {
		dir, name = path, ""
	}
	it := newItem(scope, u, dir, name)
	if scope.Shards > 1 {
		return it.failed(fault.Invalid("a shard is a part of a batch, and this call takes one file"))
	}
	err := cmp.Or(scope.Selection.CheckOne(u), it.takePlaces(nil, filesize.Size{}))
	if err == nil && scope.Locked {
		err = it.checkPinned()
	}
	if err != nil {
		return it.failed(err)
	}
	s := NewSaver(scope.Download.DryRun)
	defer s.Close()
	return s.save(ctx, it)
}

// Saver turns items into downloads. It is safe for concurrent use.
type Saver struct {
	ledger  *ledger
	folders disk.Folders
	numbers download.Numbers
}

// NewSaver returns a saver that holds no folder open yet.
func NewSaver(dryRun bool) *Saver { return &Saver{ledger: newLedger(dryRun)} }

// Close releases the folders.
func (s *Saver) Close() { s.folders.Close() }

// Folder is [disk.Folders.Get].
func (s *Saver) Folder(dir string) (folder *disk.Folder, release func()) { return s.folders.Get(dir) }

// Listed is a file that a walk of Home has found, and the place that is its own.
type Listed struct {
	URL, Home *uri.URL
	Info      *schemes.Info
	// Entry is what the response must agree with, if anything.
	Entry *stream.Listed
	// RoughTime and Replaces are as in [download.Job].
	RoughTime time.Time
	Replaces  fs.FileInfo
	// Dir is trusted, and Name is confined to it.
	Dir, Name string
}

// Save downloads a file whose name the caller has seen to.
func (s *Saver) Save(ctx context.Context, scope *Scope, file Listed) Outcome {
	it := &item{
		scope: scope, url: file.URL, home: file.Home, listed: file.Info, entry: file.Entry,
		roughTime: file.RoughTime, replaces: file.Replaces, dir: file.Dir, name: file.Name, named: true,
	}
	it.trust = it.site().TrustIn(file.Home)
	return s.save(ctx, it)
}

func (s *Saver) save(ctx context.Context, it *item) Outcome {
	expected, err := it.expected()
	if err = cmp.Or(ctx.Err(), err); err != nil {
		outcome := it.failed(err)
		outcome.Again = it.again(err)
		return outcome
	}
	asked := *it
	folder, release := s.folders.Get(it.dir)
	defer release()
	job := s.jobFor(it, folder, expected)
	run := download.Run
	if it.scope.Visit != nil {
		run = it.scope.Visit
	}
	saved, err := run(ctx, job, &it.scope.Download)
	it.name = saved.Name
	outcome := it.outcome()
	outcome.Status, outcome.Bytes, outcome.Size = saved.Status, saved.Bytes, saved.Size
	outcome.Version, outcome.ServedBy, outcome.Sum = saved.Version, saved.ServedBy, saved.Sum
	outcome.Err = job.Source.Failure("download", err)
	wouldGainRights := saved.Occupied && asked.named && !job.Named // a name in a list allows replacing the file
	if err != nil && !wouldGainRights {
		outcome.Again = asked.again(err)
	}
	return outcome
}

// expected leaves out the checksum files while the name is open.
func (it *item) expected() (checksum.Expected, error) {
	expected, err := it.scope.Checks.Direct(it.url, it.trust)
	for _, sum := range it.sums {
		expected = expected.With(sum, it.trust)
	}
	if err != nil || it.nameIsOpen {
		return expected, err
	}
	return it.scope.Checks.AddListed(expected, it.url, filepath.ToSlash(it.name))
}

func (s *Saver) jobFor(it *item, folder *disk.Folder, expected checksum.Expected) download.Job {
	job := download.Job{
		Expected: expected, Size: it.size, Listed: it.listed, RoughTime: it.roughTime,
		Folder: folder, Name: it.name, CallerChose: it.trust.FromCaller && !it.nameIsOpen,
		Named: it.named && it.listed == nil, Mirrored: it.listed != nil && it.scope.Selection.Recursive,
		Replaces: it.replaces, Numbers: &s.numbers,
		Claim: func(path string) error { return s.ledger.claimLinked(it, path) },
	}
	if it.nameIsOpen {
		job.Settle = func(info schemes.Info) (string, checksum.Expected, error) { return s.settle(it, expected, info) }
	}
	if it.scope.Progress != nil {
		url := it.url.Redacted()
		job.Progress = func(name string, done, size int64) {
			it.scope.Progress(Progress{Index: it.index, URL: url, Path: filepath.Join(it.dir, name), Done: done, Size: size})
		}
	}
	use := stream.Use{Checksums: expected, Listed: it.entry}
	if !it.scope.AcceptHTML {
		job.Guard = guardFor(it)
		use.Screen = job.Guard.Check
	}
	caller := it.site().Caller
	job.Source, job.Conditional = caller.Source(it.url, use), caller.Access.Known != nil
	for _, u := range it.fallbacks {
		job.Fallbacks = append(job.Fallbacks, caller.Source(u, use))
	}
	return job
}

func guardFor(it *item) *htmlpage.Guard {
	if it.nameIsOpen { // the name so far may be a made-up index.html
		return &htmlpage.Guard{Names: []string{dispatch.BaseName(it.url)}}
	}
	return &htmlpage.Guard{Names: []string{it.name, dispatch.BaseName(it.url)}}
}

// settle names an item after its response, and claims that name.
func (s *Saver) settle(it *item, known checksum.Expected, info schemes.Info) (string, checksum.Expected, error) {
	expected, err := it.scope.Checks.AddListed(known, it.url, filepath.ToSlash(it.name), info.Name)
	it.name = it.scope.Names.Renamed(it.name, info)
	if err == nil {
		err = s.ledger.claim(it)
	}
	return it.name, expected, err
}
