package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/base/filekind"
)

func (a *app) catCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "cat [flags] URL...", Short: "Write each URL to stdout", Example: `  fetch cat https://example.org/a.tar | tar x
  fetch cat --range 0-511 ftp://example.org/disk.img
  fetch cat --range=-4096 sftp://ann@example.org/var/log/app.log
  fetch cat --glob 's3://bucket/logs/2026-01-31/*.gz' | zcat
  fetch cat --member docs/README https://example.org/big.zip`}
	return a.command(cmd, func(ctx context.Context, args []string) error {
		return a.withSession(ctx, args, (*session).cat)
	})
}

func (s *session) cat(ctx context.Context) error {
	r := &report{flags: s.flags, screen: s.screen, outcome: s.outcome, log: s.log, silent: true}
	// A bar would mix with the content, or with a pager at the end of a pipe.
	info, err := os.Stdout.Stat()
	r.progress = s.startProgress(false, err != nil || !filekind.IsFile(info))
	var out io.Writer = os.Stdout
	if term.IsTerminal(int(os.Stdout.Fd())) {
		out = &binaryWarner{Writer: out, warn: s.screen.alwaysWarn}
	}
	defer r.close()
	s.oneByOne(ctx, r, func(job fetch.Job, options []fetch.Option) fetch.Result {
		return fetch.Result{Err: s.copyTo(ctx, job.URL, out, options)}
	})
	return nil
}

// copyTo writes the content of url to out: the file, the files that --glob matches, the members that --member names, or a folder's listing.
func (s *session) copyTo(ctx context.Context, url string, out io.Writer, options []fetch.Option) error {
	if len(s.flags.members) > 0 {
		_, err := s.unpacker().CopyMembers(ctx, url, s.flags.members, out, options...)
		return err
	}
	if s.flags.glob {
		_, err := s.client.Concat(ctx, url, out, options...)
		return err
	}
	if !s.isBatch() {
		options = append(options, fetch.WithRevalidation())
	}
	r, err := s.client.Open(ctx, url, options...)
	needsFile := s.flags.given("checksum", "sums", "signer", "signature", "range") != ""
	if errors.Is(err, fetch.ErrIsDir) && !needsFile {
		var first error
		s.printEntries(s.client.List(ctx, url, options...), func(err error) { first = cmp.Or(first, err) })
		return first
	}
	if err != nil {
		return err
	}
	defer r.Close()
	if mirror := r.ServedBy(); mirror != "" && mirror != fetch.FromCache {
		s.screen.note("from " + mirror)
	}
	_, err = r.WriteTo(out)
	return err
}

// binaryWarner is a writer that warns once, just before it first writes bytes that are not text.
type binaryWarner struct {
	io.Writer
	// warn is nil once it has been called.
	warn func(string)
}

func (w *binaryWarner) Write(p []byte) (int, error) {
	isBinary := func(r rune) bool { return r < ' ' && !strings.ContainsRune("\a\b\t\n\v\f\r\x1b", r) }
	if w.warn != nil && bytes.ContainsFunc(p, isBinary) {
		w.warn("writing binary data to a terminal; save it as a file, or pipe it to a program")
		w.warn = nil
	}
	return w.Writer.Write(p)
}
