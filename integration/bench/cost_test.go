//go:build linux

package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/testfile"
)

// This file measures what Open and a read to the end cost, beside the standard library:
//
//	go test ./integration/bench -run '^$' -bench Open -benchtime 20x

// serverVariable makes the test binary a web server, so that the server's work is not counted as the client's.
const serverVariable = "FETCH_COST_SERVER"

func TestMain(m *testing.M) {
	if protocol := os.Getenv(serverVariable); protocol != "" {
		serve(protocol)
		return
	}
	m.Run()
}

// serve prints its URL, and answers with 1 KiB until its input is closed.
func serve(protocol string) {
	content := testfile.Random(1, 1<<10)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Etag", `"v1"`)
		w.Header().Set("Content-Type", "application/octet-stream")
		http.ServeContent(w, r, "", testfile.Old, bytes.NewReader(content))
	}))
	if server.EnableHTTP2 = protocol == "HTTP2"; server.EnableHTTP2 {
		server.StartTLS()
	} else {
		server.Start()
	}
	fmt.Println(server.URL)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func startServer(t testing.TB, protocol string) (url string) {
	server := exec.Command(os.Args[0])
	server.Env = append(os.Environ(), serverVariable+"="+protocol)
	input, err := server.StdinPipe()
	must(t, err)
	output, err := server.StdoutPipe()
	must(t, err)
	must(t, server.Start())
	t.Cleanup(func() {
		input.Close()
		must(t, server.Wait())
	})
	url, err = bufio.NewReader(output).ReadString('\n')
	must(t, err)
	return strings.TrimSpace(url) + "/data/f.bin"
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type opener func(context.Context) (io.ReadCloser, error)

// pair opens one resource in two ways.
type pair struct {
	fetch, standard opener
	size            int
}

func fetching(t testing.TB, url string) opener {
	client, err := fetch.New(fetch.Config{Proxy: "direct", TLS: trustingAny()})
	must(t, err)
	t.Cleanup(func() { client.Close() })
	return func(ctx context.Context) (io.ReadCloser, error) { return client.Open(ctx, url) }
}

// trustingAny skips a check that is made only once, for the first request.
func trustingAny() *tls.Config { return &tls.Config{InsecureSkipVerify: true} }

func webPair(t testing.TB, protocol string) pair {
	url := startServer(t, protocol)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: trustingAny(), ForceAttemptHTTP2: true}}
	t.Cleanup(client.CloseIdleConnections)
	return pair{size: 1 << 10, fetch: fetching(t, url), standard: func(ctx context.Context) (io.ReadCloser, error) {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return nil, err
		}
		resp, err := client.Do(req)
		if err != nil {
			return nil, err
		}
		return resp.Body, nil
	}}
}

func filePair(t testing.TB, size int) pair {
	path := filepath.Join(testfile.Tree{"f.bin": string(testfile.Random(1, size))}.Write(t, t.TempDir()), "f.bin")
	return pair{size: size, fetch: fetching(t, "file://"+path), standard: func(context.Context) (io.ReadCloser, error) { return os.Open(path) }}
}

// reader returns a function that opens the resource, and reads it in steps of 32 KiB.
func (p pair) reader(t testing.TB, open opener) func() {
	ctx, buffer := t.Context(), make([]byte, 32<<10)
	return func() {
		r, err := open(ctx)
		if err != nil {
			t.Fatal(err)
		}
		defer r.Close()
		var total, n int
		for err == nil {
			n, err = r.Read(buffer)
			total += n
		}
		if err != io.EOF || total != p.size { //nolint:errorlint // only a bare EOF is a clean end
			t.Fatalf("got %d bytes, and %v", total, err)
		}
	}
}

// cost is the CPU time, of the kernel too, and the allocations of all the process's threads.
type cost struct{ cpu, allocations float64 }

func costSoFar() cost {
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for a wrong argument
	return cost{float64(time.Duration(usage.Utime.Nano() + usage.Stime.Nano())), float64(memory.Mallocs)}
}

// add runs work so many times, and adds its mean cost to c.
func (c *cost) add(times int, work func()) {
	before := costSoFar()
	for range times {
		work()
	}
	after := costSoFar()
	c.cpu += (after.cpu - before.cpu) / float64(times)
	c.allocations += (after.allocations - before.allocations) / float64(times)
}

// compare runs the two ways in turn, so that a busy moment of the machine weighs on both. Each turn is long enough to pay for its own garbage.
func (p pair) compare(b *testing.B, timesInTurn int) {
	byFetch, byStandard := p.reader(b, p.fetch), p.reader(b, p.standard)
	byFetch()
	byStandard()
	var ours, theirs cost
	for b.Loop() {
		ours.add(timesInTurn, byFetch)
		theirs.add(timesInTurn, byStandard)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours.cpu/theirs.cpu, "cpu-ratio")
	b.ReportMetric(ours.cpu/float64(b.N), "fetch-cpu-ns")
	b.ReportMetric(theirs.cpu/float64(b.N), "std-cpu-ns")
	b.ReportMetric(ours.allocations/float64(b.N), "fetch-allocs")
	b.ReportMetric(theirs.allocations/float64(b.N), "std-allocs")
}

func BenchmarkOpen(b *testing.B) {
	b.Run("HTTP1", func(b *testing.B) { webPair(b, "HTTP1").compare(b, 2000) })
	b.Run("HTTP2", func(b *testing.B) { webPair(b, "HTTP2").compare(b, 2000) })
	b.Run("SmallFile", func(b *testing.B) { filePair(b, 1<<10).compare(b, 10_000) })
	b.Run("LargeFile", func(b *testing.B) { filePair(b, 128<<20).compare(b, 3) })
}

// The limits are on whole allocations, which do not vary from run to run as times do.
func TestOpenAllocatesLittle(t *testing.T) {
	if build, _ := debug.ReadBuildInfo(); slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector allocates too")
	}
	for name, c := range map[string]struct {
		pair
		most float64
	}{
		"HTTP/1.1": {webPair(t, "HTTP1"), 85}, "HTTP/2": {webPair(t, "HTTP2"), 85},
		"a small file": {filePair(t, 1<<10), 25}, "a file of 256 reads": {filePair(t, 8<<20), 26},
	} {
		if got := testing.AllocsPerRun(100, c.reader(t, c.fetch)); got > c.most {
			t.Errorf("%s: %v allocations, want at most %v", name, got, c.most)
		}
	}
}
