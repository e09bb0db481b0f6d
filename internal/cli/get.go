package cli

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/fetch/fetch"
)

const (
	connectionFlags = " Network Access Display Habits base url-charset"
	// manyFlags are the flags by which one URL stands for many files.
	manyFlags = "recursive glob links"
)

func (a *app) getCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "get [flags] URL...", Short: "Save each URL as a file (the default command)", Example: examples}
	return a.command(cmd, "Output Input Checks Folders extract strip-components member"+connectionFlags, func(ctx context.Context, args []string) error {
		if a.flags.output == "-" {
			return a.cat(ctx, args)
		}
		if err := a.flags.checkGet(len(args)); err != nil {
			return err
		}
		return a.withSession(ctx, args, (*session).get)
	})
}

func (f *flags) checkGet(urls int) error {
	switch named := f.output != "" && f.output != "-"; {
	case urls+len(f.inputs) == 0:
		return usage("no URL was given; try fetch https://example.org/file, or fetch --help")
	case urls > 1 && named:
		return usage("-o names one file, but there are %d URLs; use -d DIR", urls)
	case urls > 1 && f.checksum != "":
		return usage("--checksum is for one file, but there are %d URLs; use --sums FILE", urls)
	case named && f.given("input "+manyFlags) != "":
		return usage("-o names one file, so it does not go with %s; use -d DIR", f.given("input "+manyFlags))
	}
	return cmp.Or(
		f.conflict("checksum", "input "+manyFlags), f.conflict("links", "recursive glob"), f.conflict("range", manyFlags),
		f.conflict("output", "extract shard"), f.conflict("sums", "tree-sums"), f.conflict("extract", "member"),
		f.conflict("extract member", "shard server-name keep-path "+manyFlags),
		f.needs("include exclude", manyFlags), f.needs("depth tree-sums", "recursive glob"), f.needs("strip-components", "extract"),
	)
}

func (s *session) get(ctx context.Context) error {
	f := s.flags
	jobs, err := s.readJobs(ctx)
	if err != nil {
		return err
	}
	defer jobs.close()
	r := s.newReport(len(s.targets) > 1 || f.given("input "+manyFlags) != "")
	defer r.close()
	if r.progress != nil {
		s.options = append(s.options, fetch.WithProgress(r.progress.update))
		if f.given(manyFlags+" shard") == "" {
			jobs.counted = r.progress.expect
		}
	}
	switch {
	case f.extract || f.member != "":
		s.unpackAll(ctx, jobs.all, r)
	case f.output != "":
		if err := s.targets[0].err; err != nil {
			r.add(fetch.Result{Status: fetch.Failed, Size: -1, Err: err})
			break
		}
		result, _ := s.client.Download(ctx, s.targets[0].String(), f.outputPath(), s.options...)
		r.add(result)
	default:
		if r.batch {
			s.options = append(s.options, fetch.WithNamesFirst())
		}
		for result := range s.client.DownloadAll(ctx, jobs.all, s.options...) {
			r.add(result)
		}
	}
	if !f.extract && f.member == "" {
		s.outcome.advice = "; run the same command to continue"
	}
	return nil
}

// outputPath puts -o below -d. It keeps a trailing separator, which means a folder.
func (f *flags) outputPath() string {
	if f.dir == "" || filepath.IsAbs(f.output) {
		return f.output
	}
	return filepath.Clean(f.dir) + string(filepath.Separator) + f.output
}
