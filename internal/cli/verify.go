package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/fetch/fetch"
)

func (a *app) verifyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "verify [flags] [FILE...]", Short: "Check local files by a list, a checksum file or a signature", Example: `  fetch verify -i fetch.lock -d inputs
  fetch verify --sums SHA256SUMS
  fetch verify --signer release.asc --signature a.iso.sig a.iso`}
	return a.command(cmd, func(ctx context.Context, args []string) error {
		f := a.flags
		switch {
		case len(args)+len(f.inputs)+len(f.sums) == 0:
			return usage("there is nothing to verify; give -i LIST, --sums FILE or files")
		case slices.ContainsFunc(args, func(arg string) bool { return isURL(arg, a.registry) }):
			return usage("verify takes local files, not URLs")
		}
		a.localFiles = args
		return a.withSession(ctx, nil, (*session).verify)
	})
}

func (s *session) verify(ctx context.Context) error {
	r := s.newReport(true)
	r.hidesUnchanged, r.isCheck = true, true
	defer r.close()
	jobs := s.jobs.all
	if s.jobs.isNone() {
		jobs = s.checks.filesInSums
	}
	for result := range s.client.Verify(ctx, jobs, append(s.options, fetch.WithDir(s.flags.dir))...) {
		if result.Status != fetch.Failed { // a difference is printed as a result, and not as an error
			result.Err = nil
		}
		r.add(result)
	}
	r.setCheckExitCode()
	return nil
}
