package put

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/filemode"
	"github.com/fetch/fetch/internal/base/tempname"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/run"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/internal/walk"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// This file finds the files of the sources that are folders. It asks the target nothing, so a login that may only write will do.

// addRecursively adds a source that may be a folder. hasSlash says that the caller ended the target in one.
func (p *plan) addRecursively(index int, u *uri.URL, isOnlySource, hasSlash bool) error {
	from := sourceHandle(p.handle, u, p.target.URL)
	info, err := from.Stat(p.ctx, u)
	if err != nil {
		return err
	}
	source := transfer.OnServer(from, u.Join(""))
	_, name := source.Parent()
	if !run.ChoosesSource(&p.handle.Options.Selection, name, info, isOnlySource) {
		if info.Mode.IsDir() {
			p.report(index, transfer.Result{URL: u.Redacted(), Status: transfer.Skipped, Size: -1})
		} else {
			p.skip(index, u, nil)
		}
		return nil
	}
	var top []string
	if run.KeepsName(isOnlySource, strings.HasSuffix(u.Path(), "/"), hasSlash) && name != "" {
		top = run.PathAtTarget(source, p.target, []string{name})
	}
	if !info.Mode.IsDir() {
		p.files = append(p.files, file{index: index, url: u, path: top, size: info.Size})
		return nil
	}
	below := p.target
	if top != nil {
		below = p.target.Sub(top[0])
	}
	if err := run.CheckApart(source, below, &p.handle.Options.Selection); err != nil {
		return err
	}
	p.noteFolder(top, u, info.Mode)
	return p.addFolder(index, source, top)
}

// addFolder adds what source holds, to go below top.
func (p *plan) addFolder(index int, source *transfer.Folder, top []string) error {
	selection, before := source.Remote.Selection(), len(p.files)
	walker := &walk.Walker{
		Remote: source.Lister(), Pattern: walk.Children().Deep(), Parallel: selection.Parallel, Thorough: true,
		Filter: selection.Filter, Period: selection.Period, Depth: selection.Depth,
	}
	relister := &walk.Relister{Remote: source.Lister()}
	for e := range walker.Walk(p.ctx, source.URL) {
		path := slices.Concat(top, run.PathAtTarget(source, p.target, e.Path))
		switch {
		case e.Err != nil:
			p.report(index, transfer.Failure("upload", e.URL, e.Err))
		case e.OutsidePeriod, e.Again, slices.ContainsFunc(e.Path[:len(e.Path)-1], tempname.Is):
		case tempname.Is(e.Name):
			source.Remote.Warn(p.ctx, "skipped an unfinished file of fetch", e.URL)
			p.skip(index, e.URL, nil)
		case e.Mode.IsDir():
			if run.EntersFolder(&selection, e.Path) {
				p.noteFolder(path, e.URL, e.Mode)
			}
		default:
			p.addEntry(file{index: index, url: e.URL, path: path, home: source.URL, listed: relister.Listed(e)}, source.Remote, e.Info)
		}
	}
	if matchedNone := len(p.files) == before && !p.runner.IsStopped(); matchedNone && len(selection.Filter.Include) > 0 {
		return walk.ErrNoMatch
	}
	return nil
}

// addEntry adds a listed file, or the one that a listed symlink leads to.
func (p *plan) addEntry(f file, from remote.Handle, info schemes.Info) {
	if !info.Mode.IsRegular() {
		resolved, err := transfer.ResolveSymlink(p.ctx, from, f.url, info.Mode)
		if resolved == nil {
			p.skip(f.index, f.url, err)
			return
		}
		info, f.listed = *resolved, nil
	}
	f.size, f.mode = info.Size, info.Mode
	if info.Approximate {
		f.size = -1
	}
	p.files = append(p.files, f)
}

// noteFolder has a private folder made with its source's mode, and any folder made if it stays empty.
func (p *plan) noteFolder(path []string, source *uri.URL, mode fs.FileMode) {
	if !transfer.Can[schemes.FolderMaker](p.target) || p.handle.Options.DryRun {
		return
	}
	if mode = filemode.OfFolder(source, mode); filemode.IsPrivate(mode) {
		p.modes.Note(path, mode)
	}
	if run.CopiesEmptyFolders(&p.handle.Options.Selection) {
		p.folders = append(p.folders, path)
	}
}

// makeEmptyFolders makes the folders that no upload has made. A web server without WebDAV has none.
func (p *plan) makeEmptyFolders() {
	isMade := map[string]bool{}
	for _, f := range p.files {
		for depth := range f.path {
			isMade[strings.Join(f.path[:depth], "/")] = true
		}
	}
	empty := slices.DeleteFunc(p.folders, func(path []string) bool { return isMade[strings.Join(path, "/")] })
	run.Each(p.runner, empty, func(path []string) {
		err := p.modes.Provide(path)
		if err == nil {
			err = p.makeFolder(p.ctx, path, filemode.Folder)
		}
		if err != nil {
			p.report(0, transfer.Failure("upload", p.target.FolderURL(path), err))
		}
	})
}

func (p *plan) makeFolder(ctx context.Context, path []string, mode fs.FileMode) error {
	if err := p.target.MakeFolder(ctx, path, mode); !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}
