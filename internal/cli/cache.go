package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/fetch/fetch"
)

// cacheDir returns the cache's folder, or "" if the cache is off.
func (f *flags) cacheDir() string { return expandHome(cmp.Or(f.cache, os.Getenv("FETCH_CACHE_DIR"))) }

type cacheJSON struct {
	Dir          string `json:"dir"`
	Files        int    `json:"files"`
	Bytes        int64  `json:"bytes"`
	RemovedFiles int    `json:"removed_files"`
	RemovedBytes int64  `json:"removed_bytes"`
}

func (a *app) cacheCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "cache [flags]", Short: "Show the cache's folder and size, or prune it", Example: `  fetch cache --cache ~/.cache/fetch
  fetch cache prune --older-than 30d
  fetch cache prune --max-size 10G`}
	prune := &cobra.Command{Use: "prune [flags]", Short: "Remove the files not used since --older-than, and the least recently used beyond --max-size"}
	cmd.AddCommand(a.command(prune, func(_ context.Context, args []string) error {
		if len(args) > 0 || a.flags.given("older-than", "max-size") == "" {
			return usage("say what to prune: --older-than AGE, --max-size SIZE, or both")
		}
		return a.withCache(func(client *fetch.Client) (fetch.CacheUsage, error) {
			return client.PruneCache(a.flags.olderThan, cmp.Or(a.flags.maxSize, -1))
		})
	}))
	return a.command(cmd, func(_ context.Context, args []string) error {
		if len(args) > 0 {
			return usage("write %[1]s cache, or %[1]s cache prune", a.build.name())
		}
		return a.withCache(func(*fetch.Client) (fetch.CacheUsage, error) { return fetch.CacheUsage{}, nil })
	})
}

// withCache calls remove, and then prints the cache's size and what was removed.
func (a *app) withCache(remove func(*fetch.Client) (fetch.CacheUsage, error)) error {
	dir := a.flags.cacheDir()
	if dir == "" {
		return usage("the cache is off; name its folder with --cache DIR or FETCH_CACHE_DIR")
	}
	client, err := fetch.New(fetch.Config{CacheDir: dir, Offline: true, Proxy: "direct"})
	if err != nil {
		return err
	}
	defer client.Close()
	removed, err := remove(client)
	if err != nil {
		return err
	}
	left, err := client.CacheUsage()
	switch {
	case err != nil, a.flags.quiet && !a.flags.json:
		return err
	case a.flags.json:
		return writeJSON(os.Stdout, cacheJSON{dir, left.Files, left.Bytes, removed.Files, removed.Bytes})
	}
	fields := []field{{"folder", dir}, {"files", strconv.Itoa(left.Files)}, {"size", humanize.IBytes(uint64(left.Bytes))}}
	if removed.Files > 0 {
		fields = append(fields, field{"removed", fmt.Sprintf("%d (%s)", removed.Files, humanize.IBytes(uint64(removed.Bytes)))})
	}
	return printFields(false, fields)
}
