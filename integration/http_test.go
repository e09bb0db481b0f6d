package integration

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/testcert"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
	"github.com/fetch/fetch/schemes"
)

func TestLayersShareOneRetryBudget(t *testing.T) {
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		want    int
	}{
		"503": {reply(503, nil), 5}, "500": {reply(500, nil), 5}, "no reply": {hangUp, 5}, "no body": {cutAfter(0, v1), 5},
		"a mixture": {inSequence(reply(500, nil), cutAfter(0, v1), reply(503, nil), cutAfter(0, v1), reply(502, nil)), 5},
		"404":       {reply(404, nil), 1}, "401": {reply(401, nil), 1}, "a day's wait": {reply(429, nil, "Retry-After", "86400"), 1},
	} {
		server, dir := webtest.Start(t, c.handler), t.TempDir()
		_, err := newClient(t, fetch.Config{}).Download(t.Context(), server.URL, filepath.Join(dir, "f"))
		if failure, _ := errors.AsType[*fetch.Error](err); failure == nil || failure.Attempts != c.want || len(server.Requests("")) != c.want {
			t.Errorf("%s: got %v, and %d requests; want %d", name, err, len(server.Requests("")), c.want)
		}
		testfile.Tree{}.Check(t, dir)
	}
}

// cancelOn ends a call when a message is logged, and keeps the log.
type cancelOn struct {
	bytes.Buffer
	message string
	cancel  context.CancelFunc
}

func (c *cancelOn) Write(p []byte) (int, error) {
	if strings.Contains(string(p), c.message) {
		c.cancel()
	}
	return c.Buffer.Write(p)
}

func TestRetryAfterIsObeyedAndAnnounced(t *testing.T) {
	for _, value := range []string{"120", "Mon, 03 Feb 2020 04:07:06 GMT"} {
		ctx, cancel := context.WithCancel(t.Context())
		log := &cancelOn{message: "retrying", cancel: cancel}
		server := webtest.Start(t, reply(429, nil, "Retry-After", value, "Date", "Mon, 03 Feb 2020 04:05:06 GMT"))
		_, err := readAll(ctx, newClient(t, fetch.Config{Logger: slog.New(slog.NewTextHandler(log, nil))}), server.URL)
		wantError(t, err, context.Canceled)
		if !strings.Contains(log.String(), "level=WARN") || !strings.Contains(log.String(), "wait=2m0s") {
			t.Errorf("%s: logged %s", value, log.String())
		}
	}
	wantContent(t, newClient(t, fetch.Config{}), webtest.Start(t, inSequence(reply(429, nil), v1)).URL, data)
}

func TestWorkCompletesOnAServerThatAllowsFewConnections(t *testing.T) {
	for _, allowed := range []int32{1, 2} {
		var active atomic.Int32
		url := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
			if active.Add(1) > allowed {
				active.Add(-1)
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			defer active.Add(-1)
			webtest.Content(big, `"v1"`)(w, r)
		}).URL
		config := fetch.Config{RetryWait: 20 * time.Millisecond}
		wantDownload(t, newClient(t, config), url, t.TempDir(), big, fetch.WithSegments(8))
		var urls []string
		for i := range 10 {
			urls = append(urls, fmt.Sprint(url, "/", i))
		}
		if counts, err := tally(newClient(t, config).DownloadAll(t.Context(), jobs(urls...), fetch.WithDir(t.TempDir()))); counts[fetch.Saved] != 10 {
			t.Errorf("%d allowed: got %v, %v", allowed, counts, err)
		}
	}
}

func TestBytesArriveAsStored(t *testing.T) {
	var stored bytes.Buffer
	compressor := gzip.NewWriter(&stored)
	_, _ = compressor.Write(data)
	compressor.Close()
	for _, coding := range []string{"gzip", "x-gzip"} {
		client, server := newClient(t, fetch.Config{}), webtest.Start(t, reply(200, stored.Bytes(), "Content-Encoding", coding))
		wantContent(t, client, server.URL, stored.Bytes())
		wantDownload(t, client, server.URL, t.TempDir(), data, fetch.WithCompression())
		_, err := client.Download(t.Context(), server.URL, t.TempDir()+"/", fetch.WithChecksum(sha256Of(data)))
		if !errors.Is(err, fetch.ErrChecksum) || !strings.Contains(err.Error(), coding+"-encoded") {
			t.Errorf("got %v; want a hint", err)
		}
	}
}

func TestRequestTargetArrivesAsWritten(t *testing.T) {
	for written, want := range map[string]string{
		"/100%.txt": "/100%25.txt",
		"/a%40b/f.bin?z=1&a=x%2Fy%3D&s=A%2BB~'&flag": "",
		"/files/dir%2Ff.txt/raw":                     "",
		"/files/dir%2Fx/my file.txt":                 "/files/dir%2Fx/my%20file.txt",
		"/get?name=my file.zip#fragment":             "/get?name=my%20file.zip",
		"/café":                                      "/caf%C3%A9",
		"/caf\xe9":                                   "/caf%E9",
		`/sub\%5Cname`:                               "/sub/%5Cname",
	} {
		if want == "" {
			want = written
		}
		server := webtest.Start(t, inSequence(v1, redirectTo(written), v1))
		wantContent(t, newClient(t, fetch.Config{}), server.URL+written, data)
		wantContent(t, newClient(t, fetch.Config{}), server.URL+"/go", data)
		if r := server.Requests(""); r[0].RequestURI != want || r[2].RequestURI != want {
			t.Errorf("%s: got %s, and %s by a redirect", written, r[0].RequestURI, r[2].RequestURI)
		}
	}
}

func TestConnectionsAreKeptAlive(t *testing.T) {
	for _, start := range []func(testing.TB, http.HandlerFunc) *webtest.Server{webtest.Start, webtest.StartTLS} {
		client, server := newClient(t, fetch.Config{}), start(t, inSequence(v1, reply(404, data), redirectTo("/"), v1))
		for range 3 {
			_, _ = readAll(t.Context(), client, server.URL)
		}
		if r := server.Requests(""); len(r) != 4 || r[0].RemoteAddr != r[3].RemoteAddr {
			t.Errorf("%d requests did not share a connection", len(r))
		}
	}
}

func TestStatusesMeanTheSameAsOnOtherSchemes(t *testing.T) {
	for status, want := range map[int]error{404: fs.ErrNotExist, 410: fs.ErrNotExist, 401: fs.ErrPermission, 403: fs.ErrPermission, 501: errors.ErrUnsupported} {
		_, err := readAll(t.Context(), newClient(t, fetch.Config{}), webtest.Start(t, reply(status, nil)).URL)
		if refusal, _ := errors.AsType[*schemes.StatusError](err); !errors.Is(err, want) || refusal.Code != status {
			t.Errorf("%d: got %v", status, err)
		}
	}
}

func TestCertificates(t *testing.T) {
	server := webtest.StartTLS(t, v1)
	_, err := readAll(t.Context(), newClient(t, fetch.Config{TLS: &tls.Config{}}), server.URL)
	if failure, _ := errors.AsType[*fetch.Error](err); !errors.Is(err, fetch.ErrTLS) || failure.Attempts != 1 {
		t.Errorf("an unknown authority: got %v", err)
	}

	config := testcert.Get().Client()
	server = webtest.StartMutualTLS(t, v1)
	_, err = readAll(t.Context(), newClient(t, fetch.Config{TLS: config}), server.URL)
	wantError(t, err, fetch.ErrTLS)
	config.Certificates = testcert.Get().Server().Certificates
	wantContent(t, newClient(t, fetch.Config{TLS: config}), server.URL, data)
}
