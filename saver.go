package fetch

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/fetch/fetch/internal/checksum"
	"github.com/fetch/fetch/internal/download"
	"github.com/fetch/fetch/internal/fault"
	"github.com/fetch/fetch/internal/naming"
	"github.com/fetch/fetch/internal/partfile"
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
	sum         checksum.Sum
	listed      *Info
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
	claims   *naming.Claims
	folders  partfile.Folders
}

func newSaver(c *Client, s *settings) *saver {
	return &saver{
		names:  naming.Rules{Charset: c.config.Charset, KeepPath: s.keepPath},
		claims: naming.NewClaims(),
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
	it := &item{call: c, url: u, dir: dir, name: name, named: name != ""}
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
	switch s.claims.Take(key, it.identity()) {
	case naming.Repeated:
		return errRepeated
	case naming.Contested:
		return fault.New(fs.ErrExist, "another URL also wants the name %s; use --keep-path, --if-exists rename, or out= lines in a list", it.path())
	}
	return nil
}

func (s *saver) save(ctx context.Context, it *item) Result {
	sum, err := s.checksum(ctx, it)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return it.result().failed(refusal("download", it.url, err))
	}
	folder, release := s.folders.Get(it.dir)
	defer release()
	job := &download.Job{Settings: &s.settings, Source: it.source(it.url, sum), Folder: folder, Name: it.name, Named: it.named, Listed: it.listed, Checksum: sum}
	if it.open {
		job.NameFor = func(info Info) string { return s.names.Renamed(it.name, info) }
		job.Claim = func(name string) error {
			it.name = name
			return s.claim(it)
		}
	}
	result := it.result()
	if it.progress != nil {
		job.Progress = func(done, size int64) {
			it.progress(Progress{it.index, result.URL, filepath.Join(it.dir, job.Name), done, size})
		}
	}
	outcome, err := download.Run(ctx, job)
	if it.name = job.Name; errors.Is(err, errRepeated) {
		outcome.Status, err = download.Skipped, nil
	}
	result.Path, result.Status, result.Bytes, result.Size = it.path(), Status(outcome.Status), outcome.Bytes, outcome.Size
	if err != nil {
		return result.failed(failure("download", job.Source, err))
	}
	return result
}

func (s *saver) checksum(ctx context.Context, it *item) (checksum.Sum, error) {
	if !it.sum.IsZero() {
		return it.sum, nil
	}
	names := []string{filepath.ToSlash(it.name)}
	if it.open && it.sums != nil {
		info, err := it.Stat(ctx, it.url)
		if err != nil {
			return checksum.Sum{}, err
		}
		names = append(names, info.Name)
	}
	return it.checksumFor(it.url, names...)
}
