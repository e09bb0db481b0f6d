package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/printable"
)

func (a *app) lsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "ls [flags] URL...", Short: "List a folder, an index page, an archive or your buckets", Example: `  fetch ls ftp://example.org/pub/
  fetch ls s3://
  fetch ls -r --include '*.iso' --json https://example.org/releases/
  fetch ls --archive https://example.org/big.zip`}
	return a.command(cmd, a.withURLs((*session).ls))
}

func (s *session) ls(ctx context.Context) error {
	for i, t := range s.targets {
		failed := func(err error) { s.outcome.fail(i, err) }
		switch {
		case t.err != nil:
			failed(t.err)
		case s.flags.archive:
			s.printEntries(s.unpacker().List(ctx, t.String(), s.options...), failed)
		default:
			s.printEntries(s.entries(ctx, t.String()), failed)
		}
	}
	return nil
}

// entries lists the folder at url. If url is a file, it yields that file, as ls does.
func (s *session) entries(ctx context.Context, url string) iter.Seq2[fetch.Info, error] {
	return func(yield func(fetch.Info, error) bool) {
		for info, err := range s.client.List(ctx, url, s.options...) {
			isFile := errors.Is(err, fetch.ErrNotDir) && info.Name == ""
			if isFile && s.flags.given("glob", "newer-than", "older-than") == "" {
				info, err = s.client.Stat(ctx, url, s.options...)
			}
			if !yield(info, err) {
				return
			}
		}
	}
}

type entryJSON struct {
	URL      string  `json:"url"`
	Name     string  `json:"name"`
	Type     string  `json:"type"`
	Size     *int64  `json:"size"`
	Modified *string `json:"modified"`
}

func (s *session) printEntries(entries iter.Seq2[fetch.Info, error], failed func(error)) {
	out := bufio.NewWriter(os.Stdout)
	for info, err := range entries {
		if err != nil {
			_ = out.Flush() // the last Flush reports it
			failed(err)
			continue
		}
		e := entryJSON{info.URL.String(), s.flags.toUTF8(info.Name), "file", sizeOrNull(info.Size), timeOrNull(info.ModTime)}
		mark, size, modified := "", "-", "-"
		if info.Mode.IsDir() {
			e.Type, mark = "dir", "/"
		} else if info.Mode&fs.ModeSymlink != 0 {
			e.Type, mark = "link", "@"
		}
		if s.flags.json {
			_ = writeJSON(out, e)
			continue
		}
		if e.Size != nil {
			size = strconv.FormatInt(info.Size, 10)
		}
		if e.Modified != nil {
			modified = info.ModTime.UTC().Format("2006-01-02 15:04")
		}
		fmt.Fprintf(out, "%12s  %-16s  %s%s\n", size, modified, printable.Line(e.Name), mark)
	}
	if err := out.Flush(); err != nil {
		failed(fault.Local(err))
	}
}
