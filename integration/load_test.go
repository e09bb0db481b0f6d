package integration

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/testcert"
	"github.com/fetch/fetch/internal/testkit/testenv"
	"github.com/fetch/fetch/uri"
)

// tenantSite gives each login a cookie, and fails the test if that ever comes with another.
func tenantSite(t *testing.T) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		login := r.Header.Get("Authorization")
		if user, _, ok := r.BasicAuth(); ok {
			login = user
		}
		if cookie := r.Header.Get("Cookie"); cookie != "" && cookie != "session="+login {
			t.Errorf("%q came with the login %q", cookie, login)
		}
		switch {
		case login == "expired":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/gone":
			http.NotFound(w, r)
		case r.URL.Path == "/login" && login != "":
			w.Header().Set("Set-Cookie", "session="+login)
			http.Redirect(w, r, "/", http.StatusFound)
		default:
			fmt.Fprintf(w, "%-20000s", login)
		}
	}
}

// tenantLogin returns one of the ways to log in as tenant, and the name that the server will see.
func tenantLogin(way int, tenant string) ([]fetch.Option, string) {
	header := fetch.WithHeader("Authorization", tenant)
	switch way % 6 {
	case 0:
		return []fetch.Option{header}, tenant
	case 1:
		jar, _ := cookiejar.New(nil)
		return []fetch.Option{header, fetch.WithJar(jar)}, tenant
	case 2:
		return []fetch.Option{header, fetch.WithJar(nil), fetch.WithQueue()}, tenant
	case 3:
		return []fetch.Option{fetch.WithCredential(tenant, "password")}, tenant
	case 4:
		token := "expired"
		return []fetch.Option{fetch.WithAuthorizer("", func(_ context.Context, _ *uri.URL, refused error) (http.Header, error) {
			if refused != nil {
				token = tenant
			}
			return http.Header{"Authorization": {token}}, nil
		})}, tenant
	}
	return nil, ""
}

// tenantCall reads to the end, stops early, is cancelled or is refused.
func tenantCall(ctx context.Context, client *fetch.Client, url string, n int) error {
	options, seen := tenantLogin(n, fmt.Sprint("tenant", n))
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if n%7 == 0 {
		_, err := client.Stat(ctx, url+"/gone", options...)
		if !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("a missing file gave %w", err)
		}
		return nil
	}
	r, err := client.Open(ctx, url+"/login", options...)
	switch {
	case err != nil, n%7 == 1:
		return err
	case n%7 == 2:
		return r.Close()
	}
	defer r.Close()
	got, err := io.ReadAll(r)
	if err == nil && string(got) != fmt.Sprintf("%-20000s", seen) {
		err = fmt.Errorf("%q got %.20q", seen, got)
	}
	return err
}

// eventually polls done for ten seconds, and reports whether it became true.
func eventually(done func() bool) bool {
	for range 2000 {
		if done() {
			return true
		}
		time.Sleep(5 * time.Millisecond)
	}
	return false
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // pools take two
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// It counts the process's goroutines and heap, so it is not parallel.
func TestManyCallsWithMixedLoginsLeakNothing(t *testing.T) {
	// Any 42 calls in a row pair each of the 6 ways to log in with each of the 7 ways to end.
	calls, rounds := testenv.Scale(42, 1000), testenv.Scale(5, 7)
	for _, secure := range []bool{false, true} {
		server := httptest.NewUnstartedServer(tenantSite(t))
		server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError) // cancelled calls cut handshakes
		config := fetch.Config{Proxy: "direct", TLS: testcert.Get().Client(), Connections: 2}
		slack := int64(1 << 20)
		if secure {
			// net/http holds each closed HTTP/2 connection until its next ping is due, so the heap rises and falls by that much.
			slack += 2 << 20
			server.EnableHTTP2, server.TLS = true, testcert.Get().Server()
			server.TLS.NextProtos = []string{"h2", "http/1.1"}
			server.StartTLS()
		} else {
			server.Start()
		}
		var open atomic.Int32
		config.Dial = countingDial(&open)
		goroutines := runtime.NumGoroutine()
		client, err := fetch.New(config)
		if err != nil {
			t.Fatal(err)
		}
		heaps := make([]int64, rounds)
		for round := range rounds {
			var all sync.WaitGroup
			for i := range calls {
				all.Go(func() {
					if err := tenantCall(t.Context(), client, server.URL, round*calls+i); err != nil {
						t.Error(err)
					}
				})
			}
			all.Wait()
			idle := func() bool { return client.Close() == nil && open.Load() == 0 && runtime.NumGoroutine() <= goroutines }
			if !eventually(idle) {
				t.Fatalf("%d connections and %d goroutines are left", open.Load(), runtime.NumGoroutine()-goroutines)
			}
			heaps[round] = liveHeap()
		}
		// In a full run, the client's jars, of which it keeps 1,024, are all in use by the fourth round.
		if heaps[rounds-1]-heaps[3] > slack {
			t.Errorf("the heap grew, with TLS %t: %d", secure, heaps)
		}
		server.Close()
	}
}
