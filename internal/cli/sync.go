package cli

import (
	"context"
	"iter"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/base/address"
	"github.com/fetch/fetch/internal/base/lazyregexp"
	"github.com/fetch/fetch/internal/base/localpath"
	"github.com/fetch/fetch/schemes/file"
)

func (a *app) syncCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "sync [flags] SOURCE TARGET", Short: "Make one folder hold what another holds", Example: `  fetch sync results s3://bucket/results
  fetch sync --delete --max-delete 100 ftp://example.org/pub/ mirror
  fetch sync --move --older-than 10m sftp://ann@example.org/~/outbox/ inbox
  fetch sync --check site sftp://ann@example.org/srv/www/`}
	return a.command(cmd, func(ctx context.Context, args []string) error {
		if len(args) != 2 {
			return usage("write %s sync SOURCE TARGET, where each is a local folder or the URL of one", a.build.name())
		}
		return a.withSides(ctx, args, func(s *session) { s.sync(ctx, expandHome(args[0]), expandHome(args[1])) })
	})
}

// withSides calls work with a session for arguments that are URLs or local paths, which need not exist.
func (a *app) withSides(ctx context.Context, args []string, work func(*session)) error {
	var urls []string
	for _, arg := range args {
		if err := a.checkSide(arg); err != nil {
			return err
		}
		if isURL(arg, a.registry) {
			urls = append(urls, arg)
		}
	}
	a.readsPaths = true
	return a.withSession(ctx, urls, func(s *session, _ context.Context) error {
		work(s)
		return nil
	})
}

// hostLikePattern matches [user@]host:path, as scp, rsync and rclone take it, and a site's address without its scheme.
var hostLikePattern = lazyregexp.New(`^[^/\\]{2,}:|^www\.|^[^/\\.][^/\\]*\.(` + address.SiteDomains + `)/`)

// looksLikeServer reports an argument that has the form of a server's address, and is neither a URL nor an existing path.
func (a *app) looksLikeServer(arg string) bool {
	if isURL(arg, a.registry) || !hostLikePattern().MatchString(arg) {
		return false
	}
	_, err := os.Lstat(arg)
	return err != nil
}

// checkSide refuses a source or target that looks like a server but has no scheme, so that no local folder is made under that name.
func (a *app) checkSide(arg string) error {
	if arg == "-" {
		return usage("this command takes paths and URLs, and not -")
	}
	if !a.looksLikeServer(arg) {
		return nil
	}
	// The argument is not shown, since it may hold a password.
	return usage("a side looks like a server but is no URL; write one such as sftp://user@host/~/folder, or put ./ before a local folder")
}

func (s *session) sync(ctx context.Context, source, target string) {
	r := s.newReport(true)
	r.hidesUnchanged, r.isCheck = true, s.flags.check
	defer r.close()
	s.options = append(s.options, fetch.WithExclude(s.logPatterns(source, target)...))
	s.reportWhileLogging(r, s.client.Sync(ctx, source, target, s.options...))
	r.setCheckExitCode()
	s.outcome.advice = "; run the same command to continue"
}

// reportWhileLogging adds each result to the report. It stops the work if the log fails, since nothing may be removed without a record.
func (s *session) reportWhileLogging(r *report, results iter.Seq[fetch.Result]) {
	for result := range results {
		if r.add(result); s.flags.log != "" && !s.log.isOpen() {
			return
		}
	}
}

// protectLog keeps the log from being removed or moved.
func (s *session) protectLog() {
	if s.log.isOpen() {
		s.options = append(s.options, fetch.WithProtected(s.log.file.Name()))
	}
}

var patternEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`, `{`, `\{`, `}`, `\}`)

// logPatterns returns patterns that exclude the log if it is inside the source or the target, so that it is not copied, moved or deleted.
func (s *session) logPatterns(sides ...string) (patterns []string) {
	if !s.log.isOpen() {
		return nil
	}
	for _, side := range sides {
		inside, err := filepath.Rel(realPath(s.localPath(side)), realPath(s.log.file.Name()))
		if err == nil && filepath.IsLocal(inside) && inside != "." {
			patterns = append(patterns, "/"+patternEscaper.Replace(filepath.ToSlash(inside)))
		}
	}
	return patterns
}

// localPath returns the path of a sync's source or target, or "" if that is not on this machine.
func (s *session) localPath(side string) string {
	if !isURL(side, s.app.registry) {
		return side
	}
	u, err := s.parse(side)
	if err != nil || u.Scheme() != "file" {
		return ""
	}
	path, _ := file.Path(u) // the sync reports a bad one
	return path
}

// isSamePath reports whether a exists, and b resolves to the same path.
func isSamePath(a, b string) bool {
	resolved := realPath(a)
	return resolved != "" && resolved == realPath(b)
}

// realPath returns the absolute path with symlinks resolved, or "" if it does not exist.
func realPath(path string) string {
	absolute, err := localpath.Abs(path)
	if err != nil || path == "" {
		return ""
	}
	resolved, _ := filepath.EvalSymlinks(absolute)
	return resolved
}
