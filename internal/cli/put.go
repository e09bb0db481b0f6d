package cli

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"golang.org/x/text/unicode/norm"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filename"
	"github.com/fetch/fetch/uri"
)

// signalDelay is how long the end of a pipe waits for a signal. Ctrl-C stops the program that
// writes to it too, and its cut output would be stored if that end arrived first.
const signalDelay = 100 * time.Millisecond

func (a *app) putCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "put [flags] SOURCE... URL", Short: "Upload files, stdin or other URLs", Example: `  fetch put report.pdf sftp://ann@example.org/~/reports/
  fetch put --if-exists skip *.csv s3://bucket/incoming/
  tar c docs | fetch put - ftp://example.org/incoming/docs.tar
  fetch put ftp://example.org/a.iso 'https://bucket.example.org/a.iso?signature=...'`}
	return a.command(cmd, func(ctx context.Context, args []string) error {
		if len(args) < 2 {
			return usage("write %s put SOURCE URL, where SOURCE is a path, a URL or -", a.build.name())
		}
		a.readsPaths = true
		sources, target := args[:len(args)-1], args[len(args)-1:]
		if err := a.checkPut(sources); err != nil {
			return err
		}
		return a.withSession(ctx, target, func(s *session, ctx context.Context) error { return s.put(ctx, sources, target[0]) })
	})
}

func (a *app) checkPut(sources []string) error {
	switch {
	case slices.Contains(sources, "-") && slices.Contains(a.flags.headers, "@-"):
		return errStdinTwice
	case len(sources) == 1:
	case slices.Contains(sources, "-"):
		return usage("stdin has no name, so - must be the only source")
	case len(a.flags.checksums) > 0:
		return usage("--checksum is for one file, but there are %d sources", len(sources))
	}
	return nil
}

func (s *session) put(ctx context.Context, args []string, target string) error {
	sources, err := s.locateSources(args)
	to := s.targets[0]
	if err = cmp.Or(err, to.err); err != nil {
		return err
	}
	// In "put *.csv", with the URL forgotten, the last file would be the target.
	mayBeSource := s.isLocalPath(target) && s.base == nil && !os.IsPathSeparator(target[len(target)-1])
	if info, err := os.Stat(target); mayBeSource && len(sources) > 1 && err == nil && !info.IsDir() {
		return usage("%s is a file, and several sources need a folder; is the URL missing?", target)
	}
	switch isChosen := s.flags.given("if-exists") != ""; {
	case isChosen && s.flags.ifExists == fetch.Update:
		s.options = append(s.options, fetch.WithKeepEqual())
	case !isChosen && mayBeSource:
		s.options = append(s.options, fetch.WithIfExists(fetch.Fail), fetch.WithKeepEqual())
	}
	if len(sources) > 1 {
		return s.putAll(ctx, sources, to.URL)
	}
	r := s.newReport(false)
	defer r.close()
	var result fetch.Result
	if len(sources) == 0 {
		result, _ = s.client.Upload(ctx, to.String(), stdin(ctx, signalDelay), s.options...)
	} else {
		result, _ = s.client.Copy(ctx, sources[0].String(), to.String(), s.options...)
	}
	r.add(result)
	return nil
}

// locateSources returns none for stdin.
func (s *session) locateSources(args []string) (sources []*uri.URL, err error) {
	if args[0] == "-" {
		return nil, nil
	}
	for _, arg := range args {
		source, err := s.withBase(nil).locate(arg)
		if _, isBare := errors.AsType[*bareWordError](err); isBare && len(args) > 1 { // a file that has gone fails alone
			source, err = fileURL(arg)
		}
		if err != nil {
			return nil, err
		}
		sources = append(sources, source)
	}
	return sources, nil
}

// uploadsAtOnce holds even for a store, since each upload may hold parts in memory.
const uploadsAtOnce = 8

// putAll takes folder for one even without its slash, as cp does.
func (s *session) putAll(ctx context.Context, sources []*uri.URL, folder *uri.URL) error {
	if !strings.HasSuffix(folder.Path(), "/") {
		folder = folder.Join("")
	}
	var copies errgroup.Group
	copies.SetLimit(cmp.Or(s.flags.jobs, s.flags.connections, uploadsAtOnce))
	if s.flags.ifExists == fetch.Rename {
		copies.SetLimit(1) // or two could choose one free name
	} else if err := checkNamesDiffer(sources); err != nil {
		return err
	}
	r := s.newReport(true)
	defer r.close()
	s.screen.expect(len(sources))
	s.options = append(s.options, fetch.WithQueue())
	var reporting sync.Mutex
	for index, source := range sources {
		copies.Go(func() error {
			result, _ := s.client.Copy(ctx, source.String(), folder.String(), s.options...)
			result.Index = index
			reporting.Lock()
			defer reporting.Unlock()
			r.add(result)
			return nil
		})
	}
	if err := copies.Wait(); err != nil || s.flags.dryRun || s.flags.ifExists == fetch.Rename {
		return err
	}
	return s.checkStoredApart(ctx, sources, folder)
}

// checkStoredApart fails if the target has taken two names that look alike for one. A target that cannot be listed does not tell.
func (s *session) checkStoredApart(ctx context.Context, sources []*uri.URL, folder *uri.URL) error {
	alike := map[string][]string{}
	for _, source := range sources {
		if name := nameOf(source); !slices.Contains(alike[looksOf(name)], name) {
			alike[looksOf(name)] = append(alike[looksOf(name)], name)
		}
	}
	if maps.DeleteFunc(alike, func(_ string, names []string) bool { return len(names) == 1 }); len(alike) == 0 || s.outcome.failed > 0 {
		return nil
	}
	stored := map[string]int{}
	for entry, err := range s.client.List(ctx, folder.String(), s.options...) {
		if err != nil {
			return ctx.Err()
		}
		stored[looksOf(entry.Name)]++
	}
	for _, looks := range slices.Sorted(maps.Keys(alike)) {
		if stored[looks] > 0 && stored[looks] < len(alike[looks]) {
			return fault.New(fs.ErrExist, "the target takes %s for one name, so one has replaced the other", strings.Join(alike[looks], " and "))
		}
	}
	return nil
}

// looksOf is the same for names that many servers take for one.
func looksOf(name string) string {
	return strings.TrimRight(strings.ToLower(norm.NFC.String(name)), ". ")
}

func nameOf(source *uri.URL) string {
	names := filename.Segments(source)
	return names[len(names)-1]
}

// checkNamesDiffer refuses two sources of which one would replace the other.
func checkNamesDiffer(sources []*uri.URL) error {
	named := map[string]*uri.URL{}
	for _, source := range sources {
		name := nameOf(source)
		if other := named[name]; other != nil && name != "" && other.String() != source.String() {
			return fault.New(fs.ErrExist, "%s and %s have the same name; send them apart, or use --if-exists rename", other.Redacted(), source.Redacted())
		}
		named[name] = source
	}
	return nil
}
