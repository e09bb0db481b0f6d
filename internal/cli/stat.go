package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/fetch/fetch"
)

func (a *app) statCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "stat [flags] URL...", Short: "Show a URL's size, time, type and version", Example: "  fetch stat --json https://example.org/a.iso"}
	return a.command(cmd, connectionFlags, func(ctx context.Context, args []string) error {
		if err := needURL(args); err != nil {
			return err
		}
		return a.withSession(ctx, args, (*session).stat)
	})
}

func (s *session) stat(ctx context.Context) error {
	for i, t := range s.targets {
		var info fetch.Info
		err := t.err
		if err == nil {
			info, err = s.client.Stat(ctx, t.String(), s.options...)
		}
		if err == nil {
			err = s.printInfo(info, i > 0)
		}
		s.fail(i, err)
	}
	return nil
}

type statJSON struct {
	URL       string  `json:"url"`
	Name      *string `json:"name"`
	Size      *int64  `json:"size"`
	Modified  *string `json:"modified"`
	MediaType *string `json:"media_type"`
	Version   *string `json:"version"`
	Ranges    bool    `json:"ranges"`
	Digest    *string `json:"digest"`
}

func (s *session) printInfo(info fetch.Info, separate bool) error {
	j := statJSON{info.URL.String(), known(s.text(info.Name)), knownSize(info.Size), knownTime(info.ModTime), known(info.MediaType), known(info.Version), info.Ranges, known(info.Digest)}
	if s.flags.json {
		return writeJSON(os.Stdout, j)
	}
	var size string
	if info.Size >= 0 {
		size = fmt.Sprintf("%d (%s)", info.Size, humanize.IBytes(uint64(info.Size)))
	}
	if info.Mode.IsDir() {
		info.MediaType = "folder"
	}
	return printFields(separate, []field{
		{"url", j.URL}, {"name", s.text(info.Name)}, {"size", size}, {"modified", formatTime(info.ModTime)},
		{"type", info.MediaType}, {"version", info.Version}, {"digest", info.Digest}, {"ranges", yesOrNo(info.Ranges)},
	})
}
