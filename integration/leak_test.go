package integration

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/ftptest"
	"github.com/fetch/fetch/internal/testkit/testenv"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
	"github.com/fetch/fetch/schemes/s3"
)

// checkLeaks returns a function that fails the test if goroutines or, on Linux,
// descriptors have been added. The collector is off meanwhile, since it would
// close forgotten files.
func checkLeaks(t *testing.T) func() {
	webtest.Start(t, v1) // the first socket opens the poller's own descriptors
	descriptors := func() int {
		entries, _ := os.ReadDir("/proc/self/fd")
		return len(entries)
	}
	goroutines, before, percent := goleak.IgnoreCurrent(), descriptors(), debug.SetGCPercent(-1)
	return func() {
		defer debug.SetGCPercent(percent)
		goleak.VerifyNone(t, goroutines)
		if runtime.GOOS == "linux" && descriptors() > before { // under wine, each thread has some
			t.Errorf("%d descriptors were left open", descriptors()-before)
		}
	}
}

func TestManyCallersOnOneClientLeakNothing(t *testing.T) {
	defer checkLeaks(t)()
	t.Run("calls", func(t *testing.T) {
		u := &unreliable{random: rand.New(rand.NewPCG(1, 1)), size: 1_100_000}
		urls := []string{webtest.Start(t, u.ServeHTTP).URL, webtest.StartTLS(t, u.ServeHTTP).URL, startFTP(t, nil, ftptest.Config{Script: u.serveFTP()}).URL + "f"}
		var open atomic.Int32
		client, dir := newClient(t, fetch.Config{StallTimeout: 500 * time.Millisecond, Dial: countingDial(&open)}), t.TempDir()
		var callers sync.WaitGroup
		succeeded := make([]bool, testenv.Scale(45, 200))
		for i := range succeeded {
			callers.Go(func() {
				got, whole, err := call(t.Context(), client, urls[i%3], filepath.Join(dir, fmt.Sprint(i)), i/3%5)
				succeeded[i] = err == nil
				if !u.isOneVersion(got, !whole || err != nil) {
					t.Errorf("caller %d got %d bytes of no one version, and %v", i, len(got), err)
				}
			})
		}
		callers.Wait()
		if !slices.Contains(succeeded, true) {
			t.Error("no call succeeded")
		}
		// Stopping a server would end its client's connections too, and hide a leak.
		client.Close()
		wantOpen(t, &open, 0)
	})
}

// wantOpen waits until no more than so many connections are open, since some are closed on other goroutines.
func wantOpen(t *testing.T, open *atomic.Int32, most int32) {
	t.Helper()
	for tries := 0; open.Load() > most; tries++ {
		time.Sleep(10 * time.Millisecond)
		if tries == 1000 {
			t.Fatalf("%d connections were left open, want at most %d", open.Load(), most)
		}
	}
}

// call uses a client in one of five ways, and says whether that reads all of the file.
func call(ctx context.Context, c *fetch.Client, url, path string, way int) (got []byte, whole bool, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	switch way {
	case 0:
		got, err = readAll(ctx, c, url, fetch.WithSegments(3))
		return got, true, err
	case 1, 2:
		_, err = c.Download(ctx, url, path, fetch.WithSegments(3), fetch.WithProgress(func(p fetch.Progress) {
			if way == 2 && p.Done > 0 {
				cancel()
			}
		}))
		got, _ = os.ReadFile(path)
		return got, true, err
	case 3:
		r, err := c.Open(context.WithoutCancel(ctx), url, fetch.WithSegments(3))
		if err != nil {
			return nil, false, err
		}
		got, err = io.ReadAll(io.LimitReader(r, 5000))
		return got, false, errors.Join(err, r.Close())
	}
	r, err := c.OpenReaderAt(context.WithoutCancel(ctx), url)
	if err != nil {
		return nil, false, err
	}
	var read strings.Builder
	_, err = io.Copy(&read, io.NewSectionReader(r, 0, 100_000))
	return []byte(read.String()), false, errors.Join(err, r.Close())
}

type countedConn struct {
	net.Conn
	closed func()
}

func (c countedConn) Close() error {
	c.closed()
	return c.Conn.Close()
}

func countingDial(open *atomic.Int32) dialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		open.Add(1)
		return countedConn{conn, sync.OnceFunc(func() { open.Add(-1) })}, nil
	}
}

func TestAClosedClientKeepsNoConnection(t *testing.T) {
	finish := func(r *fetch.Resource) {
		_, err := io.Copy(io.Discard, r)
		must(t, errors.Join(err, r.Close()))
	}
	serve := func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "f", testfile.Old, bytes.NewReader(big))
	}
	registry := fetch.NewRegistry()
	must(t, registry.Register("s3", s3.Config{Endpoint: webtest.StartTLS(t, serve).URL, Region: "us-east-1"}.New))
	for name, use := range map[string]func(*fetch.Client, *fetch.Resource){
		"the body is read first":     func(c *fetch.Client, r *fetch.Resource) { finish(r); c.Close() },
		"the body is left early":     func(c *fetch.Client, r *fetch.Resource) { r.Close(); c.Close() },
		"the client is closed first": func(c *fetch.Client, r *fetch.Resource) { c.Close(); finish(r) },
	} {
		t.Run(name, func(t *testing.T) {
			var open atomic.Int32
			for _, url := range []string{webtest.Start(t, serve).URL, webtest.StartTLS(t, serve).URL, "s3://data/f", startFTP(t, testfile.Tree{"f": string(big)}, ftptest.Config{}).URL + "f"} {
				c := newClient(t, fetch.Config{Registry: registry, Dial: countingDial(&open), Policy: fetch.Policy{NoAmbientCredentials: true}})
				r, err := c.Open(t.Context(), url)
				must(t, err)
				use(c, r)
				wantOpen(t, &open, 0)
			}
		})
	}
}
