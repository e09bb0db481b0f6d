package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fetch/fetch"
)

func (a *app) rmCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "rm [flags] URL...", Short: "Remove files, folders or the matches of a pattern", Example: `  fetch rm sftp://ann@example.org/~/outbox/report.pdf
  fetch rm -n -r s3://bucket/scratch
  fetch rm -r --older-than 30d --max-delete 5000 --log rm.log s3://bucket/logs/
  fetch rm --glob 'ftp://example.org/incoming/*.tmp'`}
	return a.command(cmd, func(ctx context.Context, args []string) error {
		if len(args) == 0 {
			return errNoURL
		}
		for _, arg := range args {
			if err := a.checkToRemove(arg); err != nil {
				return err
			}
		}
		a.readsPaths = true
		urls := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return !isURL(arg, a.registry) })
		return a.withSession(ctx, urls, func(s *session, ctx context.Context) error {
			s.remove(ctx, args)
			return nil
		})
	})
}

// checkToRemove refuses an argument that is no URL, and probably not meant as a local path either.
func (a *app) checkToRemove(arg string) error {
	if arg == "-" {
		return usage("rm reads no names from stdin; for a file named -, write ./-")
	}
	if !a.looksLikeServer(arg) {
		return nil
	}
	// The argument is not shown, since it may hold a password.
	return usage("an argument looks like a server but is no URL; write one such as sftp://user@host/~/name, or put ./ before a local path")
}

// remove leaves a "~" as it is: one that the shell has not expanded is the name of a file.
func (s *session) remove(ctx context.Context, args []string) {
	f := s.flags
	hasDefaultExclude := f.byName["exclude"].fromSettings
	if hasDefaultExclude {
		s.screen.warn("the settings exclude " + strings.Join(f.exclude, " and ") + ", so what matches is kept")
	}
	if f.given("max-delete") == "" && (f.isOn("max-delete") || hasDefaultExclude) {
		s.options = append(s.options, fetch.WithRootGuard())
	}
	s.protectLog()
	r := s.newReport(len(args) > 1 || f.expands())
	defer r.close()
	r.countResults()
	s.reportWhileLogging(r, s.client.RemoveAll(ctx, args, s.options...))
	s.outcome.advice = "; run the same command to continue"
}
