package fetch_test

import (
	"errors"
	"io/fs"
	"iter"
	"testing"
	"time"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/testfile"
)

func firstError(results iter.Seq[fetch.Result]) error {
	for result := range results {
		if result.Err != nil {
			return result.Err
		}
	}
	return nil
}

func TestAZeroValueThatWouldCheckNothingIsRefused(t *testing.T) {
	client := webClient(t, fetch.Config{})
	var unread *fetch.Sums
	for name, option := range map[string]fetch.Option{
		"nil": nil, "WithMaxSize": fetch.WithMaxSize(0), "WithChecksum": fetch.WithChecksum(fetch.Checksum{}), "WithTreeSums": fetch.WithTreeSums(""),
		"WithCredential": fetch.WithCredential("", ""),
		"WithSums":       fetch.WithSums(nil), "Sums.For": fetch.WithSums(unread.For("f")), "Sums.Required": fetch.WithSums(unread.Required()),
	} {
		_, err := client.Open(t.Context(), "data:,text", option)
		asJobs := firstError(client.DownloadAll(t.Context(), func(yield func(fetch.Job) bool) {
			yield(fetch.Job{URL: "data:,text", Name: "f"}.With(option))
		}, fetch.WithDir(t.TempDir())))
		if !errors.Is(err, fs.ErrInvalid) || !errors.Is(asJobs, fs.ErrInvalid) {
			t.Errorf("%s: got %v, and as a job's %v", name, err, asJobs)
		}
	}
}

func TestAZeroFilterRemovesNothing(t *testing.T) {
	client, files := webClient(t, fetch.Config{}), testfile.Tree{"a": "a", "sub/b": "b"}
	for name, option := range map[string]fetch.Option{
		"WithOlderThan": fetch.WithOlderThan(time.Time{}), "WithInclude": fetch.WithInclude(), "WithExclude": fetch.WithExclude(""), "WithDepth": fetch.WithDepth(0),
	} {
		dir := files.Write(t, t.TempDir())
		if err := firstError(client.RemoveAll(t.Context(), []string{dir}, fetch.WithRecursion(), option)); !errors.Is(err, fs.ErrInvalid) {
			t.Errorf("%s: got %v", name, err)
		}
		files.Check(t, dir)
	}
}

// Each of these would be used on a goroutine of the client's, whose panic no caller can recover from.
func TestNilArgumentsAreRefused(t *testing.T) {
	client, ctx := webClient(t, fetch.Config{}), t.Context()
	var unread *fetch.Sums
	_, uploadErr := client.Upload(ctx, "http://127.0.0.1:1/f", nil)
	_, concatErr := client.Concat(ctx, "data:,text", nil)
	for name, err := range map[string]error{
		"DownloadAll": firstError(client.DownloadAll(ctx, nil)), "Verify": firstError(client.Verify(ctx, nil)),
		"ReadJobs": firstError(client.DownloadAll(ctx, client.ReadJobs(nil, nil))),
		"Upload":   uploadErr, "Concat": concatErr,
	} {
		if !errors.Is(err, fs.ErrInvalid) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if err := firstError(client.Verify(ctx, unread.Jobs())); !errors.Is(err, fetch.ErrChecksum) {
		t.Errorf("nil Sums: got %v", err)
	}
}
