package fetch_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/testcert"
	"github.com/fetch/fetch/internal/testkit/webtest"
)

func TestRetryable(t *testing.T) {
	server := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		code, _ := strconv.Atoi(r.URL.Path[1:])
		w.Header().Set("Retry-After", r.FormValue("wait"))
		w.WriteHeader(code)
	})
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		switch address {
		case "missing.test:80":
			return nil, &net.OpError{Op: "dial", Err: &net.DNSError{IsNotFound: true}}
		case "unsure.test:80":
			return nil, &net.OpError{Op: "dial", Err: &net.DNSError{IsTimeout: true}}
		case "closed.test:80":
			return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	client := webClient(t, fetch.Config{Attempts: 1, Dial: dial})
	const never = -1
	for url, want := range map[string]time.Duration{
		server.URL + "/429?wait=3600": time.Hour, server.URL + "/503": 0, server.URL + "/500": 0,
		"http://closed.test/": 0, "http://unsure.test/": 0, "http://missing.test/": never,
		server.URL + "/404": never, server.URL + "/401": never, server.URL + "/200": never,
		"nope://a/": never, "data:,a#sha256=" + sha256Of(nil)[len("sha256:"):]: never,
	} {
		_, err := readWhole(t, client, url)
		if after, ok := fetch.Retryable(err); ok != (want != never) || after != max(want, 0) {
			t.Errorf("%s: got %s and %t for %v", url, after, ok, err)
		}
	}
	for err, want := range map[error]bool{io.EOF: false, context.Canceled: false, fetch.ErrChanged: true} {
		if _, ok := fetch.Retryable(err); ok != want {
			t.Errorf("%v: got %t", err, ok)
		}
	}
}

func TestErrorsNameNoFlag(t *testing.T) {
	plain := webtest.Start(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `<!DOCTYPE html><title>Log in</title><a href="/x/y.zip">y</a>`)
	})
	secure := webtest.StartTLS(t, redirectingTo(plain.URL))
	client, dir := webClient(t, fetch.Config{TLS: testcert.Get().Client()}), t.TempDir()
	if err := errors.Join(os.WriteFile(filepath.Join(dir, "mine"), nil, 0o644), os.Mkdir(filepath.Join(dir, "folder"), 0o755)); err != nil {
		t.Fatal(err)
	}
	var errs []error
	for _, paths := range [][]string{{"/mine"}, {"/folder"}, {"/a.zip"}, {"/1/a", "/2/a"}} {
		var jobs []fetch.Job
		for _, path := range paths {
			jobs = append(jobs, fetch.Job{URL: plain.URL + path})
		}
		for result := range client.DownloadAll(t.Context(), slices.Values(jobs), fetch.WithDir(dir), fetch.WithNamesFirst()) {
			errs = append(errs, result.Err)
		}
	}
	for result := range client.Mirror(t.Context(), plain.URL+"/page/", dir) {
		errs = append(errs, result.Err)
	}
	_, downgradeErr := client.Open(t.Context(), secure.URL)
	flag := regexp.MustCompile(`(^|[ (])--?[a-z]`)
	for _, err := range append(errs, downgradeErr) {
		if err == nil || flag.MatchString(err.Error()) {
			t.Errorf("got %v", err)
		}
	}
}
