package integration

import (
	"io/fs"
	"net/http"
	"strings"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/ftptest"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
)

func TestABadMirrorIsLeftForTheNext(t *testing.T) {
	t.Parallel()
	good, pin := startFTP(t, testfile.Tree{"f": string(data)}, ftptest.Config{}).URL+"f", fetch.WithChecksum(sha256Of(data))
	for name, bad := range map[string]http.HandlerFunc{
		"down": hangUp, "busy": reply(503, nil), "missing": reply(404, nil), "private": reply(403, nil),
		"wrong": reply(200, newer), "wrong and cut": cutAfter(400, webtest.Content(newer[:len(data)], `"v1"`)),
	} {
		t.Run(name, func(t *testing.T) {
			url, client := webtest.Start(t, bad).URL+"/f", newClient(t, fetch.Config{})
			fallbacks := fetch.WithFallback(url+"2", good)
			if result := wantDownload(t, client, url, t.TempDir(), data, pin, fallbacks); result.ServedBy != good {
				t.Errorf("got %+v", result)
			}
			wantContent(t, client, url, data, pin, fallbacks)
			if !strings.HasPrefix(name, "wrong") {
				wantContent(t, client, url, data, fallbacks)
			}
		})
	}
}

// onlyTheStart is a server that goes down after 400 bytes.
func onlyTheStart(content []byte) http.HandlerFunc {
	return inSequence(cutAfter(400, webtest.Content(content, `"first"`)), hangUp)
}

func TestBytesAreKeptForTheNextMirrorOnlyWithAChecksum(t *testing.T) {
	t.Parallel()
	for want, options := range map[string][]fetch.Option{"bytes=400-": {fetch.WithChecksum(sha256Of(data))}, "": nil} {
		first, second := webtest.Start(t, onlyTheStart(data)), webtest.Start(t, webtest.Content(data, `"second"`))
		wantDownload(t, newClient(t, fetch.Config{}), first.URL, t.TempDir(), data, append(options, fetch.WithFallback(second.URL))...)
		if gets := second.Requests(http.MethodGet); len(gets) != 1 || gets[0].Header.Get("Range") != want {
			t.Errorf("got %d requests, the first for %q; want one for %q", len(gets), gets[0].Header.Get("Range"), want)
		}
	}
}

func TestALargeFileComesFromSeveralMirrors(t *testing.T) {
	t.Parallel()
	for _, atSecond := range [][]byte{big, testfile.Random(8, len(big)), data} {
		asked := make(chan struct{}, 100)
		second := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
			asked <- struct{}{}
			webtest.Content(atSecond, `"second"`)(w, r)
		})
		first := webtest.Start(t, inSequence(func(w http.ResponseWriter, r *http.Request) {
			webtest.Content(big, `"first"`)(webtest.After(w, 1000, func() { <-asked }), r)
		}, webtest.Content(big, `"first"`)))
		options := []fetch.Option{fetch.WithChecksum(sha256Of(big)), fetch.WithFallback(second.URL), fetch.WithSegments(2)}
		wantDownload(t, newClient(t, fetch.Config{}), first.URL, t.TempDir(), big, options...)
	}
}

func TestAMirrorGetsAllItsAttemptsIfNoOtherServes(t *testing.T) {
	t.Parallel()
	busy, missing := reply(503, nil), webtest.Start(t, reply(404, nil))
	url := webtest.Start(t, inSequence(busy, busy, busy, busy, webtest.Content(data, `"v1"`))).URL
	wantDownload(t, newClient(t, fetch.Config{}), url, t.TempDir(), data, fetch.WithFallback(missing.URL), fetch.WithHeader("X-Key", "secret"))
	if requests := missing.Requests(""); len(requests) != 1 || requests[0].Header.Get("X-Key") != "" {
		t.Errorf("the fallback got %d requests, or the header", len(requests))
	}
	_, err := newClient(t, fetch.Config{}).Download(t.Context(), missing.URL+"/a", t.TempDir()+"/", fetch.WithFallback(missing.URL+"/b"))
	wantError(t, err, fs.ErrNotExist)
	if !strings.Contains(err.Error(), "/a: ") || !strings.Contains(err.Error(), "/b: ") {
		t.Errorf("got %v", err)
	}
}

func TestAFallbackIsForOneFileOfTheCallers(t *testing.T) {
	t.Parallel()
	client, url := newClient(t, fetch.Config{}), webtest.Start(t, reply(404, nil)).URL
	_, err := tally(client.DownloadAll(t.Context(), jobs(url+"/a", url+"/b"), fetch.WithFallback("data:,x"), fetch.WithDir(t.TempDir())))
	wantError(t, err, fs.ErrInvalid)
	_, err = tally(client.DownloadAll(t.Context(), func(yield func(fetch.Job) bool) {
		for job := range client.ReadJobs(strings.NewReader(url+"/a\n fallback=data:,x"), nil) {
			job.From = url + "/list"
			yield(job)
		}
	}, fetch.WithDir(t.TempDir())))
	wantError(t, err, fetch.ErrBlocked)
}
