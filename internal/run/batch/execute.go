package batch

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/run"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// One downloads a single URL to path. If that is empty or ends in a separator, the URL names the file.
func One(ctx context.Context, h remote.Handle, u *uri.URL, path string) transfer.Result {
	dir, name := filepath.Split(path)
	if name == "." || name == ".." {
		dir, name = path, ""
	}
	it := newItem(h.At(u), Download.Op, u, dir, name)
	err := h.Options.Selection.CheckOne(u)
	if err == nil {
		it.mirrors, err = h.ParseMirrors(nil)
	}
	if err == nil && h.Options.Locked {
		err = it.checkPinned()
	}
	if err != nil {
		return it.failed(err)
	}
	e := newExecutor(h, Download)
	defer e.disk.Close()
	return e.execute(ctx, it)
}

// executor applies a batch's action to single items. It is safe for concurrent use.
type executor struct {
	action Action
	// writes is false for a dry run too.
	writes bool
	names  *nameClaims
	disk   transfer.Disk
}

func newExecutor(h remote.Handle, action Action) *executor {
	writes := action.Writes && !h.Options.DryRun
	return &executor{action: action, writes: writes, names: newNameClaims(writes)}
}

func (e *executor) execute(ctx context.Context, it *item) transfer.Result {
	expected, err := it.expected()
	if err = cmp.Or(ctx.Err(), err); err != nil {
		result := it.failed(err)
		result.Retry = it.retry(err)
		return result
	}
	asked := *it // before a response has renamed it
	work := e.transferOf(it, expected)
	result := e.action.Do(ctx, work)
	wouldGainRights := result.Protected && asked.named && !work.Named // a name in a list allows replacing the file
	if result.Err != nil && !wouldGainRights {
		result.Retry = asked.retry(result.Err)
	}
	return result
}

// transferOf returns the item in the form that an action takes.
func (e *executor) transferOf(it *item, expected checksum.Expected) *transfer.Item {
	work := &transfer.Item{
		Source: &remote.File{Handle: it.counted.Watch(it.Handle), URL: it.url, Mirrors: it.mirrors, Expected: expected, Size: it.size, Listed: it.listed, Entry: it.entry},
		Target: e.disk.Folder(it.Handle, it.dir, nil), Path: []string{it.name}, Portable: it.portable,
		Naming: transfer.Naming{
			Named: it.named && it.listed == nil, Mirrored: it.listed != nil && it.Options.Selection.Recursive,
			Trusted:        it.trust.FromCaller && !it.nameIsOpen,
			ClaimSymlinked: func(path string) error { return e.names.claimSymlinked(it, path) },
		},
	}
	guardedName := it.name
	if it.nameIsOpen {
		guardedName = "" // the name so far may be a made-up index.html
		work.FromResponse = func(info schemes.Info) (string, checksum.Expected, error) {
			it.name = work.Path[0] // and not the name that another of its sources gave
			return e.nameByResponse(it, expected, info)
		}
	}
	work.Source.Guard = it.NewGuard(guardedName, it.url)
	return work
}

// nameByResponse names an item after its response, and claims that name.
func (e *executor) nameByResponse(it *item, known checksum.Expected, info schemes.Info) (string, checksum.Expected, error) {
	expected, err := it.Options.Checks.AddListed(known, it.url, filepath.ToSlash(it.name), info.Name)
	it.name = run.LocalNames(it.Handle).Renamed(it.name, info)
	if err == nil {
		err = e.names.claim(it)
	}
	return it.name, expected, err
}
