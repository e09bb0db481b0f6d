package reconcile

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"slices"

	"github.com/fetch/fetch/internal/base/notice"
	"github.com/fetch/fetch/internal/base/tempname"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/walk"
)

// survey lists the target. If a folder in it cannot be listed, that is reported and the rest goes on.
func (r *syncer) survey() (*index, error) {
	defer notice.IfSlow(r.ctx, r.job.Scope.Download.Logger, notice.Listing, slog.String("url", r.target.URL.Redacted()))()
	x := new(index)
	selection := r.job.Scope.Selection
	selection.Period = walk.Period{} // a file's age only spares it, so none is asked for
	var links [][]string
	for e := range r.target.walk(r.ctx, selection) {
		switch {
		case e.Err != nil && len(e.Path) == 0:
			x.isMissing = true
			return x, r.explainNoTarget(e.Err)
		case e.Err != nil && !slices.ContainsFunc(e.Path, tempname.Is): // another run may have just removed its own folder
			x.hasGaps = true
			r.fail(e.URL, e.Err)
		case e.Err != nil:
		case slices.ContainsFunc(parentOf(e.Path), tempname.Is):
		case e.Again:
			links = append(links, e.Path)
		default:
			x.add(e.Path, e.Info, r.marksOf(e))
		}
	}
	x.top.sort()
	for _, path := range links { // a web server would remove what these lead to
		for _, link := range x.named(path) {
			link.kind = aLink
			link.marks |= spared
		}
	}
	return x, r.ctx.Err()
}

// explainNoTarget is nil for a target that is only missing.
func (r *syncer) explainNoTarget(err error) error {
	if !errors.Is(err, fs.ErrNotExist) || r.target.isStore() && r.target.lacksBucket(r.ctx, err) {
		return err
	}
	return nil
}

// lacksBucket tells a store's missing bucket from a prefix that no key has, given the error of listing that.
func (s *side) lacksBucket(ctx context.Context, err error) bool {
	if dispatch.IsUnusedPrefix(err) {
		return false
	}
	top, err := s.URL.Resolve("/")
	if err == nil {
		_, err = s.Site.List(ctx, top, false)
	}
	return errors.Is(err, fs.ErrNotExist)
}

// marksOf spares what the job leaves out of the target.
func (r *syncer) marksOf(e walk.Entry) mark {
	selection, isFolder := r.job.Scope.Selection, e.Mode.IsDir()
	switch {
	case e.Filtered, tempname.Is(e.Name), r.job.Delete && selection.Filter.Protects(e.Path, isFolder):
		return spared
	case isFolder && !r.entersFolder(e.Path), !isFolder && !selection.Period.Holds(e.ModTime):
		return spared
	case isFolder && (!r.selectsEmptyFolders() || !r.inShard(e.Path)):
		return sparedIfEmpty
	case !isFolder && !r.inShard(e.Path):
		return otherShard
	}
	return 0
}
