package cli

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/spf13/cobra"

	"github.com/fetch/fetch"
)

func (a *app) lockCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "lock [flags] URL...", Short: "Pin URLs to their SHA-256s in a lock file", Example: `  fetch lock https://example.org/a.iso        adds it to ./fetch.lock
  fetch lock -i manifest.csv -o data.lock
  fetch lock --update
  fetch -i fetch.lock --locked -d inputs`}
	return a.command(cmd, func(ctx context.Context, args []string) error {
		f := a.flags
		needsURL := !f.update || f.given(expanding("checksum")...) != ""
		switch {
		case len(args)+len(f.inputs) == 0 && needsURL:
			return errNoURL
		case f.output == "-":
			return usage("a lock file is read before it is written, so -o takes a path")
		}
		if f.update { // as an input, the lock's old checksums would refuse every file that has changed
			f.inputs = slices.DeleteFunc(f.inputs, func(list string) bool { return isSamePath(list, f.lockPath()) })
		}
		return a.withSession(ctx, args, (*session).lock)
	})
}

func (f *flags) lockPath() string { return cmp.Or(f.output, "fetch.lock") }

func (s *session) lock(ctx context.Context) error {
	r := s.newReport(true)
	r.hidesUnchanged, r.isLock = true, true
	defer r.close()
	var jobs iter.Seq[fetch.Job]
	if !s.jobs.isNone() {
		jobs = s.jobs.all
	}
	path := s.flags.lockPath()
	for result := range s.client.Lock(ctx, path, jobs, append(s.options, fetch.WithNamesFirst())...) {
		r.add(result)
	}
	if s.outcome.failed > 0 {
		s.screen.warn(path + " was not written")
	}
	return nil
}
