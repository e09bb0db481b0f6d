package fetch

import (
	"context"
	"iter"
	"os"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/run/move"
	"github.com/fetch/fetch/internal/transfer"
)

// Move moves files and, with [WithRecursion], folders. Each source and the target is a URL or, without a scheme, a local path.
// Within one server and login it renames. Otherwise it copies, and removes a source as [WithMove] does, once its copy is verified.
//
// With [WithGlob], a source stands for its matches. The target is a folder, in which each source keeps its name, if there
// are patterns or several sources, or if it ends in a slash. A single file also goes into a target that is an existing folder.
// A folder that is the only source and ends in a slash gives its content.
//
// A file at the target is [io/fs.ErrExist], unless [WithIfExists] says otherwise. If it has the source's bytes, the source is
// just removed, so a second run finishes one that was killed. A target that may be the source itself is [ErrBlocked].
//
// Each move gives a result for its target, and then one for its source, which is [Deleted]. Logins are as in [Client.Sync].
func (c *Client) Move(ctx context.Context, sources []string, target string, opts ...Option) iter.Seq[Result] {
	return func(yield func(Result) bool) {
		var local transfer.Disk
		defer local.Close()
		results(ctx, "move", func() (iter.Seq[transfer.Result], error) {
			sources := sources
			h, err := c.handle(options.OpMove, slices.Concat([]Option{WithBatch(), WithMove(), WithIfExists(Fail)}, opts))
			if err == nil && len(sources) == 0 {
				err = fault.Invalid("a move needs a source")
			}
			if err == nil && h.Options.Selection.Glob {
				sources, err = c.matchAll(ctx, h, &local, sources, target)
			}
			jobs := make([]move.Job, len(sources))
			for i := 0; i < len(sources) && err == nil; i++ {
				h.Index = i
				jobs[i] = move.Job{SourceHasSlash: c.endsInSlash(sources[i]), TargetHasSlash: c.endsInSlash(target)}
				jobs[i].Job, err = c.syncJob(h, &local, sources[i], target)
			}
			if err != nil {
				return nil, err
			}
			return move.Run(ctx, jobs, h.Options.Selection.Glob), nil
		})(yield)
	}
}

// matchAll replaces each pattern by its matches.
func (c *Client) matchAll(ctx context.Context, h remote.Handle, local *transfer.Disk, patterns []string, target string) (sources []string, _ error) {
	for _, pattern := range patterns {
		job, err := c.syncJob(h, local, pattern, target) // for the source's login
		if err != nil {
			return nil, err
		}
		var matches []string
		if u, parseErr := c.Resolve(nil, pattern); c.isURL(pattern) && parseErr == nil {
			matches, err = move.MatchURL(ctx, job.Source.Remote, u)
		} else {
			matches, err = move.MatchPath(ctx, pattern)
		}
		if sources = append(sources, matches...); err != nil {
			return nil, err
		}
	}
	return sources, nil
}

// endsInSlash reports that a URL or a local path is written as a folder's. So is a path that ends in "." or "..", and a bare host or bucket.
func (c *Client) endsInSlash(text string) bool {
	if !c.isURL(text) {
		rest := strings.TrimSuffix(strings.TrimSuffix(text, "."), ".")
		return rest == "" || os.IsPathSeparator(rest[len(rest)-1])
	}
	u, err := c.Resolve(nil, text)
	return err == nil && (u.Path() == "" || strings.HasSuffix(u.Path(), "/"))
}
