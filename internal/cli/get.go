package cli

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filekind"
	"github.com/fetch/fetch/internal/base/localpath"
	"github.com/fetch/fetch/internal/base/wholefile"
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
	if f.dir == "" || localpath.IsRooted(f.output) {
		return f.output
	}
	dir := filepath.Clean(f.dir)
	if filepath.IsLocal(dir) && strings.Contains(dir, ":") { // without its "./", it could pass for a URL
		dir = "." + string(filepath.Separator) + dir
	}
	return dir + string(filepath.Separator) + f.output
}

// checkFailedList checks that the file of --failed can be written. It runs before any transfer, so that no failure goes unlisted.
func (a *app) checkFailedList() error {
	f := a.flags
	f.failed = expandHome(f.failed)
	info, err := os.Stat(f.failed)
	isPath := f.failed != "-" && !isURL(f.failed, a.registry)
	if isOtherKind := err == nil && !filekind.IsFile(info); !isPath || isOtherKind {
		return usage("--failed takes the path of a file; for stdout, use --json")
	}
	if f.shard.count > 1 && a.failedIsInput() {
		return usage("--failed would replace the list that the other shards have yet to run; give each shard a file of its own")
	}
	if err := wholefile.Check(f.failed); err != nil {
		return fault.Local(fmt.Errorf("--failed: %w", err))
	}
	return nil
}

func (a *app) failedIsInput() bool {
	return slices.ContainsFunc(a.flags.inputs, func(input string) bool { return isSamePath(input, a.flags.failed) })
}

// writeFailedList writes the file of --failed, readable only by the user, since a query may hold a token. If the run was interrupted
// and that file was its input, the old file is kept, since only it lists the files that were never started.
func (a *app) writeFailedList(ctx context.Context, list []byte) error {
	path := a.flags.failed
	switch {
	case path == "":
		return nil
	case ctx.Err() != nil && a.failedIsInput():
		a.screen.alwaysWarn(path + " was not written, since the run did not reach its end")
		return nil
	}
	return fault.Local(wholefile.WritePrivate(path, list))
}

// checkUnusedStdout refuses a command line from curl whose stdout is captured, since its author expects the content there.
func (a *app) checkUnusedStdout() error {
	if err := a.curlLine.CheckRedirected(); err != nil && a.mayExpectContent() {
		return usage("%s", a.build.insertName(err.Error()))
	}
	return nil
}

// warnUnusedStdout warns that nothing went to a captured stdout. It is no error,
// since the command may be in a script whose output is kept.
func (a *app) warnUnusedStdout() {
	if a.mayExpectContent() {
		a.screen.alwaysWarn(a.build.insertName("nothing went to stdout; fetch cat URL writes there, and -O says that a file is meant"))
	}
}

// mayExpectContent reports whether stdout is captured, and no flag shows that the user means to save files.
// The user may then expect the content there.
func (a *app) mayExpectContent() bool {
	f := a.flags
	namesFolder := f.given("dir") != "" && a.curlLine.Warning() == ""
	hasSavingFlag := f.given(f.namesWhere(func(row *flagRow) bool { return row.is(impliesSaving) })...) != ""
	meansFiles := a.curlLine.Saves || namesFolder || f.json || hasSavingFlag
	return !meansFiles && isStdoutCaptured()
}

// isStdoutCaptured reports whether stdout goes to a file or a program. One that also gets stderr is a log, and does not count.
func isStdoutCaptured() bool {
	out, err := os.Stdout.Stat()
	if err != nil || out.Mode()&os.ModeDevice != 0 {
		return false
	}
	messages, err := os.Stderr.Stat()
	// Windows gives pipes no identity, so any two would pass for one.
	canCompare := runtime.GOOS != "windows" || filekind.IsFile(out)
	isLog := err == nil && canCompare && os.SameFile(out, messages)
	return !isLog
}
