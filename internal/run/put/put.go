// Package put plans the copies of URLs to a file or into a folder, on any scheme that takes uploads.
package put

import (
	"cmp"
	"context"
	"io/fs"
	"iter"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filemode"
	"github.com/fetch/fetch/internal/base/filename"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/run"
	"github.com/fetch/fetch/internal/run/naming"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/internal/walk"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// One copies source to target. If that is a folder's URL, the source gives the name.
// h has the call's options, whose login and headers are for the target.
func One(ctx context.Context, h remote.Handle, source, target *uri.URL) transfer.Result {
	f := file{index: h.Index, url: source}
	if namesFolder(target) {
		f.path = []string{nameOf(source)}
	}
	return f.copy(ctx, h, transfer.OnServer(h.ForTarget(target), target), nil)
}

func namesFolder(u *uri.URL) bool {
	return u.Literal() && u.Path() == "" || strings.HasSuffix(u.Path(), "/")
}

// file is one file to copy, to path below the target.
type file struct {
	index int
	url   *uri.URL
	path  []string
	// size is -1 if it is unknown.
	size int64
	// The rest are zero unless the file was found in a folder. home is that folder, and listed what a read must agree with, or nil.
	home   *uri.URL
	mode   fs.FileMode
	listed *stream.Listed

	counted run.CountedFile
}

func (f *file) name() string { return strings.Join(f.path, "/") }

func (f *file) copy(ctx context.Context, h remote.Handle, target *transfer.Folder, buffers *transfer.Buffers) transfer.Result {
	from := sourceHandle(h, cmp.Or(f.home, f.url), target.URL)
	if from.Index = f.index; from.Options.Selection.Recursive { // the planner has chosen the file
		from = from.Changed(func(o *options.Options) { o.Selection = walk.Selection{} })
	}
	source, err := f.counted.Watch(from).File(f.url)
	if err != nil {
		result := target.Result(f.path, false, "")
		result.Index, result.Err = f.index, fault.Before("open", f.url, err)
		return result
	}
	if f.home != nil {
		source.Entry, source.Listed = f.listed, &schemes.Info{Size: f.size, Mode: f.mode}
	}
	to := target.Remote
	to.Index = f.index
	return transfer.Copy(ctx, &transfer.Item{Source: source, Target: transfer.OnServer(to, target.URL), Path: f.path, Buffers: buffers})
}

// sourceHandle returns h for reading at home, without the login that is meant for target. A web server that
// is both gets it for the source too, and can then copy by itself. Elsewhere a login may see other files at a path.
func sourceHandle(h remote.Handle, home, target *uri.URL) remote.Handle {
	login, traits := h.Options.Login.ForOtherThan(target), h.Traits(home)
	isWeb := traits.HTTPSemantics && !traits.NoFolders
	if isOneAccount := home.Origin() == target.Origin() && home.User() == ""; isWeb && isOneAccount {
		login.Credential = h.Options.Login.Credential
		if token := h.Options.Login.Header["Authorization"]; token != nil {
			login.Header = http.Header{"Authorization": token}
		}
	}
	return h.At(home).Changed(func(o *options.Options) { o.Login, o.Revalidate = login, true })
}

// plan has all the files of a call before the first is sent, so that a target inside a source cannot make the walk endless.
type plan struct {
	ctx    context.Context
	runner *run.Runner
	handle remote.Handle
	target *transfer.Folder
	// counter is nil unless the call wants progress reports.
	counter *run.Counter
	buffers *transfer.Buffers

	files []file
	// folders are to exist even if they are empty, and modes makes the private ones.
	folders [][]string
	modes   filemode.Folders
}

// All copies each source into target, in parallel, and yields the results as they come. With recursion, a source may be
// a folder. If it is the only one, its content goes straight into target, unless just the target ends in a slash.
func All(ctx context.Context, h remote.Handle, sources []*uri.URL, target *uri.URL) iter.Seq[transfer.Result] {
	h = h.Changed(func(o *options.Options) { o.Queue = true })
	folder := target
	if !namesFolder(target) && !target.Opaque() {
		folder = target.Join("")
	}
	capacity := func(string) int {
		if h.Options.IfExists == options.Rename { // or two could choose the same free name
			return 1
		}
		return cmp.Or(h.Options.Jobs, h.Dispatcher.Hosts.Capacity(h.Server(target)))
	}
	return run.Results(ctx, h, capacity, func(ctx context.Context, r *run.Runner) {
		p := &plan{ctx: ctx, runner: r, handle: h, target: transfer.OnServer(h.ForTarget(folder), folder), counter: run.NewCounter(h.Options)}
		p.buffers = transfer.NewBuffers()
		p.modes.Make = func(path []string, mode fs.FileMode) error { return p.makeFolder(ctx, path, mode) }
		for index, source := range sources {
			if !h.Options.Selection.Recursive {
				p.files = append(p.files, file{index: index, url: source, path: []string{nameOf(source)}, size: -1})
			} else if err := p.addRecursively(index, source, len(sources) == 1, namesFolder(target)); err != nil {
				p.report(index, transfer.Failure("upload", source, err))
			}
		}
		if isNamedByTarget := len(p.files) == 1 && p.files[0].path == nil; isNamedByTarget {
			p.target = transfer.OnServer(h.ForTarget(target), target)
		}
		if err := p.copyAll(); err != nil {
			r.Report(transfer.Failure("upload", folder, err))
		}
		if ctx.Err() != nil {
			r.ReportCancelled("upload", 0)
		}
	})
}

func (p *plan) report(index int, result transfer.Result) {
	result.Index = index
	p.runner.Report(result)
}

// finish reports the result of a file that has been counted.
func (p *plan) finish(f *file, result transfer.Result) {
	f.counted.End(result)
	p.report(f.index, result)
}

// skip counts and reports a file that is not copied. err is nil unless that is a failure.
func (p *plan) skip(index int, u *uri.URL, err error) {
	f := file{index: index}
	p.count(&f, 0)
	p.finish(&f, transfer.Result{URL: u.Redacted(), Status: transfer.Skipped, Size: -1, Err: fault.Before("upload", u, err)})
}

func (p *plan) count(f *file, size int64) {
	h := p.handle
	h.Index = f.index
	f.counted = p.counter.Add(h, size)
}

// countAll gives the progress reports their totals.
func (p *plan) countAll() {
	if p.counter == nil {
		return
	}
	for i := range p.files {
		p.count(&p.files[i], p.sizeToRead(&p.files[i]))
	}
	if p.ctx.Err() == nil { // otherwise a listing may have been cut short
		p.counter.Complete()
	}
}

// sizeToRead returns how many bytes the copy of f will read, or -1. It looks a size up only if that takes no request.
func (p *plan) sizeToRead(f *file) int64 {
	switch {
	case p.handle.Options.IsRangeOrDecoded():
		return -1
	case f.size >= 0 || f.url.Scheme() != "file":
		return f.size
	}
	info, err := sourceHandle(p.handle, f.url, p.target.URL).Stat(p.ctx, f.url)
	if err != nil { // its copy will fail too
		return 0
	}
	return run.ListedSize(info)
}

func (p *plan) copyAll() error {
	o := p.handle.Options
	renames := o.IfExists == options.Rename
	if err := checkNamesDiffer(p.files); err != nil && !renames {
		return err
	}
	p.countAll()
	for _, f := range p.files {
		if p.ctx.Err() != nil && o.Selection.Recursive { // named sources each get a result
			break
		}
		p.runner.Go("", func() int64 { return p.copy(f) })
	}
	p.runner.Wait()
	p.makeEmptyFolders()
	if wroteAll := !p.runner.IsStopped() && !o.DryRun; wroteAll && !renames {
		return p.checkStoredApart()
	}
	return nil
}

func (p *plan) copy(f file) (size int64) {
	if p.handle.Options.Jobs == 0 {
		defer p.runner.StartUpload(f.size)()
	}
	if err := p.modes.Provide(f.path[:max(len(f.path)-1, 0)]); err != nil {
		p.finish(&f, transfer.Failure("upload", p.target.URL.Join(f.path...), err))
		return 0
	}
	result := f.copy(p.ctx, p.handle, p.target, p.buffers)
	p.finish(&f, result)
	return result.Bytes
}

func nameOf(source *uri.URL) string {
	names := filename.Segments(source)
	return names[len(names)-1]
}

// checkNamesDiffer refuses two sources of which one would replace the other.
func checkNamesDiffer(files []file) error {
	named := map[string]*uri.URL{}
	for _, f := range files {
		other := named[f.name()]
		if isTaken := other != nil && f.name() != ""; isTaken && other.String() != f.url.String() {
			return fault.New(fault.Mark(fault.SendApart, fs.ErrExist), "%s and %s have the same name", other.Redacted(), f.url.Redacted())
		}
		named[f.name()] = f.url
	}
	return nil
}

// checkStoredApart fails if the target has stored two similar paths as one file. It passes a folder that cannot be listed.
func (p *plan) checkStoredApart() error {
	similar := map[string][]file{}
	for _, f := range p.files {
		key := naming.FoldLoosely(f.name())
		if !slices.ContainsFunc(similar[key], func(other file) bool { return other.name() == f.name() }) {
			similar[key] = append(similar[key], f)
		}
	}
	maps.DeleteFunc(similar, func(_ string, files []file) bool { return len(files) == 1 })
	counts := map[string]map[string]int{}
	for _, key := range slices.Sorted(maps.Keys(similar)) {
		a, b := similar[key][0], similar[key][1]
		level := 0 // where their paths part
		for level < min(len(a.path), len(b.path))-1 && a.path[level] == b.path[level] {
			level++
		}
		folder := p.target.FolderURL(a.path[:level])
		if counts[folder.String()] == nil {
			counts[folder.String()] = p.countSimilarNames(folder)
		}
		var spellings []string
		for _, f := range similar[key] {
			if level < len(f.path) && !slices.Contains(spellings, f.path[level]) {
				spellings = append(spellings, f.path[level])
			}
		}
		if stored := counts[folder.String()][naming.FoldLoosely(a.path[level])]; stored > 0 && stored < len(spellings) {
			return fault.New(fs.ErrExist, "the target takes %s for one name, so one has replaced the other", strings.Join(spellings, " and "))
		}
	}
	return p.ctx.Err()
}

// countSimilarNames counts a folder's entries by their folded names. It finds none unless the listing is whole.
func (p *plan) countSimilarNames(folder *uri.URL) map[string]int {
	counts := map[string]int{}
	if walk.EachEntry(p.ctx, p.target.Remote, folder, func(e schemes.Info) { counts[naming.FoldLoosely(e.Name)]++ }) != nil {
		clear(counts)
	}
	return counts
}
