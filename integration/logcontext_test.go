package integration

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/ftptest"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
)

type traceKey struct{}

// traceCounter counts records by the trace in their context.
type traceCounter struct {
	slog.Handler

	// mu guards counts.
	mu     sync.Mutex
	counts map[string]int
}

func (*traceCounter) Enabled(context.Context, slog.Level) bool { return true }

func (c *traceCounter) Handle(ctx context.Context, _ slog.Record) error {
	trace, _ := ctx.Value(traceKey{}).(string)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counts[trace]++
	return nil
}

func TestEachRecordHasItsCallsContext(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	ftpURL := startFTP(t, testfile.Tree{"a": "a"}, ftptest.Config{}).URL + "a"
	web := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 1 {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		http.Redirect(w, r, ftpURL, http.StatusFound)
	})
	counter := &traceCounter{Handler: slog.DiscardHandler}
	client, err := fetch.New(fetch.Config{Logger: slog.New(counter), Proxy: "direct", RetryWait: time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	// The second call takes up the first one's connections.
	for _, trace := range []string{"first", "second"} {
		counter.counts = map[string]int{}
		_, err := client.Download(context.WithValue(t.Context(), traceKey{}, trace), web.URL+"/a", t.TempDir()+"/")
		if err != nil || len(counter.counts) != 1 || counter.counts[trace] == 0 {
			t.Errorf("got %v, %v", counter.counts, err)
		}
	}
}
