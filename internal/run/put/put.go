// Package put plans the copies of URLs to a file or into a folder, on any scheme that takes uploads.
package put

import (
	"cmp"
	"context"
	"io/fs"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filename"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/run"
	"github.com/fetch/fetch/internal/run/naming"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/internal/walk"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// One copies source to target. If that is a folder's URL, the source gives the name.
// h has the call's options, whose login and headers are for the target.
func One(ctx context.Context, h remote.Handle, source, target *uri.URL) transfer.Result {
	item := &transfer.Item{Target: transfer.OnServer(h.ForTarget(target), target)}
	if isBucket := target.Literal() && target.Path() == ""; isBucket || strings.HasSuffix(target.Path(), "/") {
		item.Path = []string{nameOf(source)}
	}
	from := h.At(source).Changed(func(o *options.Options) { o.Login, o.Revalidate = o.Login.ForOtherThan(target), true })
	var err error
	if item.Source, err = from.File(source); err != nil {
		result := item.Target.Result(item.Path, false, "")
		result.Index, result.Err = h.Index, fault.Before("open", source, err)
		return result
	}
	return transfer.Copy(ctx, item)
}

// All copies each source into folder, in parallel, and yields the results as they come.
func All(ctx context.Context, h remote.Handle, sources []*uri.URL, folder *uri.URL) iter.Seq[transfer.Result] {
	h = h.Changed(func(o *options.Options) { o.Queue = true })
	// The limit holds even for a store, since each upload may hold parts in memory.
	atOnce, renames := cmp.Or(h.Options.Jobs, h.Connections), h.Options.IfExists == options.Rename
	if renames { // or two could choose the same free name
		atOnce = 1
	}
	return run.Results(ctx, h, func(string) int { return atOnce }, func(ctx context.Context, r *run.Runner) {
		if err := checkNamesDiffer(sources); err != nil && !renames {
			r.Report(transfer.Failure("upload", folder, err))
			return
		}
		for index, source := range sources {
			r.Go("", func() int64 {
				job := h
				job.Index = index
				result := One(ctx, job, source, folder)
				r.Report(result)
				return result.Bytes
			})
		}
		r.Wait()
		if wroteAll := !r.IsStopped() && !h.Options.DryRun; wroteAll && !renames {
			if err := checkStoredApart(ctx, h.ForTarget(folder), sources); err != nil {
				r.Report(transfer.Failure("upload", folder, err))
			}
		}
	})
}

func nameOf(source *uri.URL) string {
	names := filename.Segments(source)
	return names[len(names)-1]
}

// checkNamesDiffer refuses two sources of which one would replace the other.
func checkNamesDiffer(sources []*uri.URL) error {
	named := map[string]*uri.URL{}
	for _, source := range sources {
		name := nameOf(source)
		other := named[name]
		if isTaken := other != nil && name != ""; isTaken && other.String() != source.String() {
			return fault.New(fault.Mark(fault.SendApart, fs.ErrExist), "%s and %s have the same name", other.Redacted(), source.Redacted())
		}
		named[name] = source
	}
	return nil
}

// checkStoredApart fails if the folder at to's Home has stored two similar names as one file. It passes a folder that cannot be listed.
func checkStoredApart(ctx context.Context, to remote.Handle, sources []*uri.URL) error {
	similar := map[string][]string{}
	for _, source := range sources {
		if name := nameOf(source); !slices.Contains(similar[fold(name)], name) {
			similar[fold(name)] = append(similar[fold(name)], name)
		}
	}
	if maps.DeleteFunc(similar, func(_ string, names []string) bool { return len(names) == 1 }); len(similar) == 0 {
		return nil
	}
	stored := map[string]int{}
	if walk.EachEntry(ctx, to, to.Home, func(entry schemes.Info) { stored[fold(entry.Name)]++ }) != nil {
		return ctx.Err()
	}
	for _, folded := range slices.Sorted(maps.Keys(similar)) {
		if stored[folded] > 0 && stored[folded] < len(similar[folded]) {
			return fault.New(fs.ErrExist, "the target takes %s for one name, so one has replaced the other", strings.Join(similar[folded], " and "))
		}
	}
	return nil
}

// fold returns the same for names that many servers take for one.
func fold(name string) string { return strings.TrimRight(naming.Fold(name), ". ") }
