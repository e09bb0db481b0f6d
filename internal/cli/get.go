package cli

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fetch/fetch"
)

func (a *app) getCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "get [flags] URL...", Short: "Save each URL as a file (the default command)", Example: examples}
	return a.command(cmd, func(ctx context.Context, args []string) error {
		if a.flags.command == cmdCat {
			return a.withSession(ctx, args, (*session).cat)
		}
		if len(args)+len(a.flags.inputs) == 0 {
			return usage("no URL was given; try %[1]s https://example.org/file, or %[1]s --help", a.build.name())
		}
		if err := a.flags.checkGet(len(args)); err != nil {
			return err
		}
		if err := a.checkUnusedStdout(); err != nil {
			return err
		}
		return a.withSession(ctx, args, (*session).get)
	})
}

// checkGet refuses flags that are for one file when the command may save several.
func (f *flags) checkGet(urls int) error {
	named := f.output != ""
	namesFile := named && !os.IsPathSeparator(f.output[len(f.output)-1])
	switch {
	case urls > 1 && named:
		return usage("-o names one file, but there are %d URLs; use -d DIR", urls)
	case len(f.members) > 1 && namesFile:
		return usage("-o names one file, but there are %d members; use -d DIR", len(f.members))
	case named && f.mayNameMany():
		return usage("-o names one file, so it does not go with %s; use -d DIR", f.given(expanding("input")...))
	}
	return nil
}

// isBatch reports that the arguments may stand for more than one file.
func (s *session) isBatch() bool {
	return len(s.targets) > 1 || s.flags.mayNameMany()
}

func (s *session) get(ctx context.Context) (err error) {
	f := s.flags
	r := s.newReport(s.isBatch())
	defer r.close()
	if r.progress != nil && f.given(expanding("shard")...) == "" {
		s.jobs.counted = r.progress.Expect
	}
	switch {
	case f.extract || len(f.members) > 0:
		s.unpackAll(ctx, r)
	case f.output != "":
		if err := s.targets[0].err; err != nil {
			r.add(fetch.Result{Status: fetch.Failed, Size: -1, Err: err})
			break
		}
		result, _ := s.client.Download(ctx, s.targets[0].String(), f.outputPath(), append(s.options, fetch.WithFallback(s.fallbacks...))...)
		r.add(result)
	default:
		err = s.getAll(ctx, r)
	}
	if s.outcome.failed == 0 {
		s.warnUnusedStdout()
	}
	if !f.extract && len(f.members) == 0 {
		s.outcome.advice = "; run the same command to continue"
	}
	return err
}

func (s *session) getAll(ctx context.Context, r *report) error {
	options := append(slices.Clip(s.options), fetch.WithDir(s.flags.dir))
	if r.batch {
		options = append(options, fetch.WithNamesFirst())
	} else {
		options = append(options, fetch.WithRevalidation())
	}
	var failed bytes.Buffer
	if s.flags.failed != "" {
		if err := s.checkFailedList(); err != nil {
			return err
		}
		options = append(options, fetch.WithFailedList(&failed))
	}
	for result := range s.client.DownloadAll(ctx, s.jobs.all, options...) {
		r.add(result)
	}
	return s.writeFailedList(ctx, failed.Bytes())
}

// outputPath puts -o below -d. It keeps a trailing separator, which means a folder.
func (f *flags) outputPath() string {
	if f.dir == "" || filepath.IsAbs(f.output) {
		return f.output
	}
	dir := filepath.Clean(f.dir)
	if filepath.IsLocal(dir) && strings.Contains(dir, ":") { // without its "./", it could pass for a URL
		dir = "." + string(filepath.Separator) + dir
	}
	return dir + string(filepath.Separator) + f.output
}
