package integration

import (
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/bucket"
	"github.com/fetch/fetch/schemes"
)

func TestALongListingOrHashIsLogged(t *testing.T) {
	for delay, want := range map[time.Duration]bool{time.Millisecond: false, 2 * time.Second: true} {
		synctest.Test(t, func(t *testing.T) {
			store := &bucket.Bucket{Before: func(string, *schemes.Request) error { time.Sleep(delay); return nil }}
			store.Put("a", bucket.Object{Data: make([]byte, 2<<20)})
			registry := fetch.NewRegistry()
			must(t, registry.Register("store", store.New))
			var log strings.Builder
			client := newClient(t, fetch.Config{Registry: registry, Logger: slog.New(slog.NewTextHandler(&log, nil))})
			slowly := fetch.WithVerifier(func(io.Reader) error { time.Sleep(delay); return nil })
			_, err := tally(client.Mirror(t.Context(), "store://b/", t.TempDir(), slowly))
			must(t, err)
			time.Sleep(time.Minute)
			got := log.String()
			if strings.Contains(got, "msg=listing") != want || strings.Contains(got, "msg=hashing") != want {
				t.Errorf("with waits of %s:\n%s", delay, got)
			}
		})
	}
}
