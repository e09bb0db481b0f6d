// Package move plans the moves of named files and folders. A file is renamed where that is possible, and
// otherwise copied, verified and removed. A folder is a sync that moves.
package move

import (
	"context"
	"io/fs"
	"iter"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/run"
	"github.com/fetch/fetch/internal/run/naming"
	"github.com/fetch/fetch/internal/run/reconcile"
	"github.com/fetch/fetch/internal/run/remove"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Job is the move of one source. Its Source and Target are what the caller named, each taken for a folder.
type Job struct {
	reconcile.Job
	// SourceHasSlash and TargetHasSlash say that the caller ended that side in a slash.
	SourceHasSlash, TargetHasSlash bool
}

// planner is what the jobs of one call share.
type planner struct {
	ctx     context.Context
	runner  *run.Runner
	options *options.Options
	// isSingle says that there is one source, so that the target can be its new name.
	isSingle  bool
	protected run.ProtectedFiles
	listings  listings
	// claims has the new names of the files.
	claims *naming.Claims
	// counter is nil unless the call wants progress reports.
	counter *run.Counter
}

// source is a job on its way. Once it has been looked at, file or folder is set, unless there is nothing more to do.
type source struct {
	Job
	index  int
	file   *file
	folder *reconcile.Job
}

// Run does the jobs, of which there must be one, and yields each result as it comes.
// arePatterns says that the sources are the matches of patterns, so that even a single one keeps its name.
func Run(ctx context.Context, jobs []Job, arePatterns bool) iter.Seq[transfer.Result] {
	first := jobs[0]
	return run.Results(ctx, first.Source.Remote, run.CapacityBetween(first.Source, first.Target), func(ctx context.Context, r *run.Runner) {
		p := &planner{ctx: ctx, runner: r, options: first.Source.Remote.Options, isSingle: len(jobs) == 1 && !arePatterns}
		p.protected, p.claims = run.Protect(p.options.Protected), naming.NewClaims(func(string) bool { return false })
		p.counter = run.NewCounter(p.options)
		if err := p.checkArguments(jobs); err != nil {
			r.Report(transfer.Failure("move", first.Target.URL, err))
			return
		}
		p.moveAll(jobs)
		if ctx.Err() != nil {
			r.ReportCancelled("move", 0)
		}
	})
}

// moveAll looks at every target before it moves a file, so that none replaces another that this run has just moved.
func (p *planner) moveAll(jobs []Job) {
	sources := make([]*source, len(jobs))
	for i, job := range jobs {
		sources[i] = &source{Job: job, index: i}
	}
	run.Each(p.runner, sources, func(s *source) {
		if err := p.lookAt(s); err != nil {
			s.file, s.folder = nil, nil
			p.report(s.index, transfer.Failure("move", s.sourceURL(), err))
		}
	})
	lastFolder := p.countFiles(sources)
	var symlinks, files []*file
	for _, s := range sources {
		switch {
		case s.file == nil:
		case s.file.isSymlink: // it may lead to one of the files
			symlinks = append(symlinks, s.file)
		default:
			files = append(files, s.file)
		}
	}
	for _, batch := range [][]*file{symlinks, files} {
		run.EachInTurn(p.runner, batch, func(f *file) string { return f.newName }, (*file).move)
		// These come last, so that no later write replaces a copy that is verified, and no symlink dangles while it is checked.
		var copies copyListings
		run.Each(p.runner, batch, func(f *file) { f.checkCopy(&copies) })
		run.Each(p.runner, batch, (*file).removeSource)
	}
	for _, s := range sources {
		if s.folder == nil || p.ctx.Err() != nil {
			continue
		}
		s.folder.Counter, s.folder.HasMore = p.counter, s != lastFolder
		for result := range reconcile.Run(p.ctx, *s.folder) {
			p.report(s.index, result)
		}
	}
	if p.ctx.Err() == nil { // the last folder may have been renamed or refused, and so never listed
		p.counter.Complete()
	}
}

// countFiles adds the sources that are files to the totals. It returns the last folder, whose listing completes them, or nil.
func (p *planner) countFiles(sources []*source) (lastFolder *source) {
	for _, s := range sources {
		if s.file != nil {
			s.file.counted = p.counter.Add(s.Source.Remote, run.ListedSize(s.file.info))
		}
		if s.folder != nil {
			lastFolder = s
		}
	}
	if lastFolder == nil && p.ctx.Err() == nil {
		p.counter.Complete()
	}
	return lastFolder
}

func (p *planner) report(index int, result transfer.Result) {
	result.Index = index
	p.runner.Report(result)
}

// checkArguments refuses a file as the target of several sources.
func (p *planner) checkArguments(jobs []Job) error {
	if parent, name := jobs[0].Target.Parent(); parent != nil && !p.isSingle {
		if info, err := describe(p.ctx, parent, name); err == nil && info.Mode.IsRegular() {
			return fault.New(schemes.ErrNotDir, "it is a file, and several sources need a folder")
		}
	}
	return p.checkNamesDiffer(jobs)
}

// checkNamesDiffer refuses two sources of which one could replace the other at the target.
func (p *planner) checkNamesDiffer(jobs []Job) error {
	if p.options.IfExists.NeverReplaces() {
		return nil
	}
	named := map[string]string{}
	for _, job := range jobs {
		_, name := job.Source.Parent()
		key := naming.FoldLoosely(name)
		if other, isTaken := named[key]; isTaken {
			return fault.New(fault.Mark(fault.SendApart, fs.ErrExist), "the sources %q and %q could get the same name", other, name)
		}
		named[key] = name
	}
	return nil
}

// lookAt finds out what the source is, and where it goes.
func (p *planner) lookAt(s *source) error {
	parent, name := s.Source.Parent()
	info, err := p.describeSource(s)
	switch {
	case err != nil:
		return err
	case info.Mode.IsDir() && !p.options.Selection.Recursive:
		return fault.Mark(fault.Recurse, schemes.ErrIsDir)
	case !run.ChoosesSource(&p.options.Selection, name, info, p.isSingle), s.Source.IsLocal() && p.protected.Has(info):
		result := parent.Result([]string{name}, info.Mode.IsDir(), transfer.Skipped)
		if !info.Mode.IsDir() {
			counted := p.counter.Add(s.Source.Remote, 0)
			counted.End(result)
		}
		p.report(s.index, result)
		return nil
	case info.Mode.IsDir():
		p.planFolder(s, name)
		return nil
	}
	s.file = &file{planner: p, index: s.index, name: name, info: info, isSymlink: !info.Mode.IsRegular()}
	s.file.mover.Source = parent
	return s.file.findTarget(s.Target, s.TargetHasSlash || !p.isSingle)
}

// describeSource describes a file or a folder. It never takes a symlink for the folder that it leads to.
func (p *planner) describeSource(s *source) (schemes.Info, error) {
	arg := remove.Argument{URL: s.sourceURL()}
	if s.Source.IsLocal() {
		if arg = (remove.Argument{Path: s.Source.Dir}); s.SourceHasSlash {
			arg.Path += "/"
		}
	}
	info, err := remove.Describe(p.ctx, s.Source.Remote, arg)
	parent, name := s.Source.Parent()
	// A server describes a symlink as its file. That matters only if another source may be that file.
	mayLeadToSource := !p.isSingle && !s.Source.IsStore() && !s.Source.IsLocal()
	switch {
	case err != nil:
	case info.Mode.IsDir() && s.Source.IsStore(): // a sync would take a mistyped prefix for an empty folder
		_, err = s.Source.Remote.Stat(p.ctx, s.Source.URL)
	case !info.Mode.IsDir() && parent == nil:
		err = schemes.ErrNotDir
	case info.Mode.IsRegular() && mayLeadToSource:
		if mode, _ := p.listings.find(p.ctx, parent, name); mode&fs.ModeSymlink != 0 {
			info.Mode = fs.ModeSymlink
		}
	}
	return info, err
}

// describe is [transfer.Folder.Stat], but also finds a store's folder, and follows a local symlink.
func describe(ctx context.Context, folder *transfer.Folder, name string) (schemes.Info, error) {
	switch {
	case folder.IsStore():
		return folder.Remote.Stat(ctx, folder.URL.Join(name))
	case folder.IsLocal() && folder.HasFolder(ctx, []string{name}):
		return schemes.Info{Name: name, Size: -1, Mode: fs.ModeDir}, nil
	}
	return folder.Stat(ctx, []string{name})
}

func (p *planner) planFolder(s *source, name string) {
	job := s.Job.Job
	job.IsWholeMove = true
	if run.KeepsName(p.isSingle, s.SourceHasSlash, s.TargetHasSlash) && name != "" {
		job.Target = s.Target.Sub(run.PathAtTarget(s.Source, s.Target, []string{name})[0])
	}
	s.folder = &job
}

// sourceURL returns the source as the caller named it.
func (s *source) sourceURL() *uri.URL {
	if parent, name := s.Source.Parent(); parent != nil && !s.SourceHasSlash {
		return parent.URL.Join(name)
	}
	return s.Source.URL
}
