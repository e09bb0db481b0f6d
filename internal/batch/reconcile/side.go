package reconcile

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/batch"
	"github.com/fetch/fetch/internal/disk/partfile"
	"github.com/fetch/fetch/internal/download"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/internal/tree"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Side is the source or the target of a sync.
type Side struct {
	URL  *uri.URL
	Site tree.Site
	// Dir is the folder as the caller spelled it, if it is on this machine.
	Dir string
}

func (s Side) isLocal() bool { return s.Dir != "" }

// hasKeys reports a store in which any name may occur, and whose times are those of the uploads.
func (s Side) hasKeys() bool { return s.Site.Caller.Dispatcher.HasKeys(s.URL) }

func (s Side) transfer(u *uri.URL) *stream.Source { return s.Site.Caller.Source(u, stream.Use{}) }

// can reports that the side's handler is an A.
func can[A any](s Side) bool {
	_, able := s.Site.Caller.Dispatcher.Handlers[s.URL.Scheme()].(A)
	return able
}

// walk yields all below the side, with what the selection leaves out marked.
func (s Side) walk(ctx context.Context, selection tree.Selection) iter.Seq[tree.Entry] {
	var remote tree.Remote = s.Site
	if s.isLocal() {
		remote = localTree{s.Site}
	}
	walker := &tree.Walker{
		Remote: remote, Pattern: tree.Children().Deep(), Parallel: selection.Parallel, Thorough: true,
		Filter: selection.Filter, Period: selection.Period, Depth: selection.Depth, ShowsFiltered: true,
	}
	return walker.Walk(ctx, s.URL)
}

// outcome is about what is at path below the side.
func (s Side) outcome(path []string, isFolder bool, status download.Status) batch.Outcome {
	u, ending := s.URL.Join(path...), ""
	if isFolder {
		u, ending = u.Join(""), string(filepath.Separator)
	}
	outcome := batch.Outcome{URL: u.Redacted(), Status: status, Size: -1}
	if s.isLocal() {
		outcome.Path = s.localPath(path) + ending
	}
	return outcome
}

func (s Side) localPath(path []string) string { return filepath.Join(s.Dir, filepath.Join(path...)) }

// has reports whether anything is at path, under whatever spelling.
func (s Side) has(ctx context.Context, path []string) (bool, error) {
	var err error
	if s.isLocal() {
		_, err = os.Lstat(s.localPath(path))
	} else {
		var info schemes.Info
		info, err = s.Site.Stat(ctx, s.URL.Join(path...))
		if err == nil && info.Mode.IsDir() && s.hasKeys() {
			return false, nil // other keys start alike
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// hasFolder is false too if the side will not say.
func (s Side) hasFolder(ctx context.Context, path []string) bool {
	if s.isLocal() {
		info, err := os.Stat(s.localPath(path))
		return err == nil && info.IsDir()
	}
	_, err := s.Site.List(ctx, s.URL.Join(path...).Join(""), false)
	return err == nil
}

// isIndexPage reports a web folder that is listed for people, and so not by WebDAV.
func (s Side) isIndexPage(ctx context.Context) bool {
	if !tree.IsHTTP(s.URL) {
		return false
	}
	page, err := s.Site.List(ctx, s.URL, false)
	return err == nil && slices.ContainsFunc(page.Entries, func(e schemes.Info) bool { return e.Approximate && e.Size != 0 })
}

// checkAbilities refuses a side whose scheme lacks what the job needs.
func (r *run) checkAbilities() error {
	lacks := func(s Side, what string) error {
		return fault.Before("sync", s.URL, fault.Mark(errors.ErrUnsupported, fault.Invalid("%s URLs %s", s.URL.Scheme(), what)))
	}
	source, target := r.source, r.target
	switch {
	case !can[schemes.Lister](source):
		return lacks(source, "have no folders, so they cannot be a source")
	case r.job.Move && !can[schemes.Remover](source):
		return lacks(source, "cannot be removed, so nothing can be moved from there")
	case r.job.Move && source.isIndexPage(r.ctx):
		return lacks(source, "can be removed only by WebDAV, so nothing can be moved from an index page")
	case target.isLocal():
	case !can[schemes.Uploader](target):
		return lacks(target, "cannot be written to, so they cannot be a target")
	case !can[schemes.Lister](target):
		return lacks(target, "cannot be listed, so they cannot be a target")
	case r.job.Delete && !can[schemes.Remover](target):
		return lacks(target, "cannot be removed, so nothing can be deleted there")
	}
	return nil
}

// unfinished matches the names under which any run of fetch keeps a file until it is whole.
var unfinished = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\.fetch-([A-Z2-7]{26}|case-)|^(old-)?fetch-[A-Z2-7]{12}[.-]|\.fetch-stage$`)
})

func isUnfinished(name string) bool {
	return strings.Contains(name, "fetch-") && (partfile.IsSideFile(name) || unfinished().MatchString(name))
}

func isInUnfinished(path []string) bool { return slices.ContainsFunc(path, isUnfinished) }
