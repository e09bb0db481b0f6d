package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/fetch/fetch"
)

func (a *app) putCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "put [flags] SOURCE URL", Short: "Upload a file, stdin or another URL", Example: `  fetch put report.pdf sftp://ann@example.org/~/reports/
  tar c docs | fetch put - ftp://example.org/incoming/docs.tar
  fetch put ftp://example.org/a.iso 'https://bucket.example.org/a.iso?signature=...'`}
	return a.command(cmd, "dry-run checksum max-size accept-html"+connectionFlags, func(ctx context.Context, args []string) error {
		if len(args) != 2 {
			return usage("write %s put SOURCE URL, where SOURCE is a path, a URL or -", a.build.name())
		}
		return a.withSession(ctx, args[1:], func(s *session, ctx context.Context) error { return s.put(ctx, args[0]) })
	})
}

func (s *session) put(ctx context.Context, source string) error {
	to, from := s.targets[0], target{}
	if source != "-" {
		from.URL, from.err = s.withBase(nil).locate(source)
	}
	if err := cmp.Or(from.err, to.err); err != nil {
		return err
	}
	r := s.newReport(false)
	defer r.close()
	if r.progress != nil {
		s.options = append(s.options, fetch.WithProgress(r.progress.update))
	}
	var result fetch.Result
	if from.URL == nil {
		result, _ = s.client.Upload(ctx, to.String(), stdin(ctx), s.options...)
	} else {
		result, _ = s.client.Copy(ctx, from.String(), to.String(), s.options...)
	}
	r.add(result)
	return nil
}
