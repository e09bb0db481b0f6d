package fetch_test

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/bucket"
	"github.com/fetch/fetch/schemes"
)

// Neither a sync's walk nor a batch's reading of its jobs can get to the end of this many files while their copies wait.
func TestALargeRunReportsItsTotalsBeforeTheCopiesEnd(t *testing.T) {
	const files = 9000
	for name, test := range map[string]struct {
		bytes int64
		call  func(context.Context, *fetch.Client, fetch.Option) iter.Seq[fetch.Result]
	}{
		"a sync": {files, func(ctx context.Context, client *fetch.Client, o fetch.Option) iter.Seq[fetch.Result] {
			return client.Sync(ctx, "store://bucket/from", "store://bucket/to", o)
		}},
		"a list that is read first": {-1, func(ctx context.Context, client *fetch.Client, o fetch.Option) iter.Seq[fetch.Result] {
			jobs := make([]fetch.Job, files)
			for i := range jobs {
				jobs[i].URL = fmt.Sprint("store://bucket/from/", i)
			}
			return client.DownloadAll(ctx, slices.Values(jobs), fetch.WithDir(t.TempDir()), fetch.WithNamesFirst(), o)
		}},
	} {
		synctest.Test(t, func(t *testing.T) {
			b := &bucket.Bucket{PageSize: files}
			for i := range files {
				b.Put(fmt.Sprint("from/", i), bucket.Object{Data: []byte("x")})
			}
			b.Before = func(method string, _ *schemes.Request) error {
				if method == "Open" {
					time.Sleep(5 * time.Second)
				}
				return nil
			}
			registry := fetch.NewRegistry()
			_ = registry.Register("store", b.New)
			var got reports
			for range test.call(t.Context(), webClient(t, fetch.Config{Registry: registry, CacheDir: t.TempDir()}), got.option()) {
				break
			}
			if first := got[0]; first.Files != files || first.Bytes != test.bytes {
				t.Errorf("%s: the first report is %+v", name, first)
			}
		})
	}
}
