package fetch_test

import (
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/webtest"
	"github.com/fetch/fetch/schemes/file"
)

var lastYear = time.Date(2020, 2, 3, 4, 5, 6, 0, time.UTC)

// edition is one version of a feed.
type edition struct {
	text, etag string
	modified   time.Time
}

func (e edition) serve(w http.ResponseWriter, r *http.Request) {
	if e.etag != "" {
		w.Header().Set("Etag", e.etag)
	}
	http.ServeContent(w, r, "feed.txt", e.modified, strings.NewReader(e.text))
}

func infoOf(t *testing.T, client *fetch.Client, url string, options ...fetch.Option) fetch.Info {
	t.Helper()
	r, err := client.Open(t.Context(), url, options...)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	return r.Info()
}

func wantNotModified(t *testing.T, client *fetch.Client, url string, options ...fetch.Option) {
	t.Helper()
	_, openErr := client.Open(t.Context(), url, options...)
	_, statErr := client.Stat(t.Context(), url, options...)
	_, randomErr := client.OpenReaderAt(t.Context(), url, options...)
	for _, err := range []error{openErr, statErr, randomErr} {
		if !errors.Is(err, fetch.ErrNotModified) {
			t.Errorf("got %v", err)
		}
	}
	dir := t.TempDir()
	saved, _ := client.Download(t.Context(), url, filepath.Join(dir, "a"), options...)
	copied, _ := client.Copy(t.Context(), url, fileURL(t, filepath.Join(dir, "b")), options...)
	left, _ := os.ReadDir(dir)
	if saved.Status != fetch.Unchanged || copied.Status != fetch.Unchanged || len(left) > 0 {
		t.Errorf("got %+v and %+v, and the files %v", saved, copied, left)
	}
}

func fileURL(t *testing.T, path string) string {
	t.Helper()
	u, err := file.URL(path)
	if err != nil {
		t.Fatal(err)
	}
	return u.String()
}

func TestAFeedIsReadOnlyIfItChanged(t *testing.T) {
	for name, editions := range map[string][2]edition{
		"a strong tag":   {{"old", `"1"`, lastYear}, {"new", `"2"`, lastYear}},
		"a weak tag":     {{"old", `W/"1"`, lastYear}, {"new", `W/"2"`, lastYear}},
		"a tag alone":    {{text: "old", etag: `"1"`}, {text: "new", etag: `"2"`}},
		"a time":         {{"old", "", lastYear}, {"new", "", lastYear.Add(time.Hour)}},
		"a time, undone": {{"old", "", lastYear}, {"new", "", lastYear.Add(-time.Hour)}},
	} {
		for manner, conditional := range map[string]bool{"obeyed": true, "ignored": false} {
			t.Run(name+", "+manner, func(t *testing.T) {
				var present atomic.Int32
				far := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
					if !conditional {
						r = r.Clone(r.Context())
						r.Header = http.Header{}
					}
					editions[present.Load()].serve(w, r)
				})
				client, url := webClient(t, fetch.Config{}), webtest.Start(t, redirectingTo(far.URL)).URL+"/feed"
				since := fetch.WithIfChanged(infoOf(t, client, url))
				wantNotModified(t, client, url, since)
				asked := far.Requests(http.MethodGet)[1].Header
				if asked.Get("If-None-Match") != editions[0].etag || (asked.Get("If-Modified-Since") == "") != editions[0].modified.IsZero() {
					t.Errorf("asked with %v", asked)
				}
				present.Store(1)
				wantText(t, client, url, "new", since)
			})
		}
	}
}

func TestADecodedFeedKeepsItsValidators(t *testing.T) {
	server := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("If-None-Match") == `"1"` {
			w.WriteHeader(http.StatusNotModified)
			return
		}
		w.Header().Set("Etag", `"1"`)
		w.Header().Set("Content-Encoding", "gzip")
		packed := gzip.NewWriter(w)
		_, _ = io.WriteString(packed, "text")
		packed.Close()
	})
	client := webClient(t, fetch.Config{})
	last := infoOf(t, client, server.URL, fetch.WithCompression())
	wantNotModified(t, client, server.URL+"/", fetch.WithCompression(), fetch.WithIfChanged(last))
}

func TestStoredValidatorsAreEnough(t *testing.T) {
	server := webtest.Start(t, edition{"old", `"1"`, lastYear}.serve)
	for _, last := range []fetch.Info{{Version: `"1"`}, {Header: http.Header{"Etag": {`"1"`}}}, {ModTime: lastYear}} {
		wantNotModified(t, webClient(t, fetch.Config{}), server.URL+"/feed", fetch.WithIfChanged(last))
	}
}

func TestWhatProvesNothingIsRead(t *testing.T) {
	var latest atomic.Pointer[string]
	latest.Store(new("/v1"))
	server := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/latest":
			http.Redirect(w, r, *latest.Load(), http.StatusFound)
		case "/fresh":
			w.Header().Set("Date", lastYear.Format(http.TimeFormat))
			fallthrough
		default:
			edition{r.URL.Path, `"same"`, lastYear}.serve(w, r)
		}
	})
	client := webClient(t, fetch.Config{})
	first := infoOf(t, client, server.URL+"/latest")
	latest.Store(new("/v2"))
	wantText(t, client, server.URL+"/latest", "/v2", fetch.WithIfChanged(first))
	wantText(t, client, server.URL+"/fresh", "/fresh", fetch.WithIfChanged(infoOf(t, client, server.URL+"/fresh")))
	wantText(t, client, server.URL+"/v1", "/v1", fetch.WithIfChanged(fetch.Info{}))
}

func TestOtherSchemesCompareTheVersion(t *testing.T) {
	path := filepath.Join(t.TempDir(), "feed")
	publish := func(text string, modified time.Time) {
		if err := errors.Join(os.WriteFile(path, []byte(text), 0o644), os.Chtimes(path, modified, modified)); err != nil {
			t.Fatal(err)
		}
	}
	publish("old", lastYear)
	client, url := webClient(t, fetch.Config{}), fileURL(t, path)
	since := fetch.WithIfChanged(infoOf(t, client, url))
	wantNotModified(t, client, url, since)
	publish("new", lastYear.Add(-time.Hour))
	wantText(t, client, url, "new", since)
}

func TestOnlyTheFirstRequestIsConditional(t *testing.T) {
	content, requests := []byte(strings.Repeat("x", 1000)), new(atomic.Int32)
	server := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 1 {
			w = webtest.Cut(w, 100)
		}
		webtest.Content(content, `"2"`)(w, r)
	})
	wantText(t, webClient(t, fetch.Config{}), server.URL, string(content), fetch.WithIfChanged(fetch.Info{Version: `"1"`}))
	if sent := sentValues(server, http.MethodGet, "If-None-Match"); !slices.Equal(sent, []string{`"1"`, ""}) {
		t.Errorf("sent %q", sent)
	}
}

func TestAKeptFileIsVerifiedByItsChecksum(t *testing.T) {
	server, path := webtest.Start(t, edition{"old", `"1"`, lastYear}.serve), filepath.Join(t.TempDir(), "a")
	if err := os.WriteFile(path, []byte("bad"), 0o644); err != nil {
		t.Fatal(err)
	}
	client, since := webClient(t, fetch.Config{}), fetch.WithIfChanged(fetch.Info{Version: `"1"`})
	if result, _ := client.Download(t.Context(), server.URL, path, since); result.Status != fetch.Unchanged || result.Size != 3 {
		t.Errorf("got %+v", result)
	}
	if _, err := client.Download(t.Context(), server.URL, path, since, checksumOf(t, []byte("old"))); !errors.Is(err, fetch.ErrChecksum) {
		t.Errorf("got %v", err)
	}
}

func TestA304ThatTheOptionDidNotAskForIsAFailure(t *testing.T) {
	server := webtest.Start(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNotModified) })
	client, path := webClient(t, fetch.Config{}), filepath.Join(t.TempDir(), "a")
	if _, err := client.Download(t.Context(), server.URL, path, fetch.WithHeader("If-None-Match", `"1"`)); !errors.Is(err, fetch.ErrNotModified) {
		t.Errorf("by hand: got %v", err)
	}
	if _, err := client.Download(t.Context(), server.URL, path, fetch.WithIfChanged(fetch.Info{})); err == nil || errors.Is(err, fetch.ErrNotModified) {
		t.Errorf("unasked: got %v", err)
	}
}

func TestCallsThatCannotBeConditionalSaySo(t *testing.T) {
	client, dir, since := webClient(t, fetch.Config{}), t.TempDir(), fetch.WithIfChanged(fetch.Info{})
	url := fileURL(t, dir)
	_, fsErr := client.FS(t.Context(), url, since)
	_, uploadErr := client.Upload(t.Context(), url+"/a", strings.NewReader("a"), since)
	errs := []error{fsErr, uploadErr, client.Remove(t.Context(), url, since)}
	for _, err := range client.List(t.Context(), url, since) {
		errs = append(errs, err)
	}
	for result := range client.Mirror(t.Context(), url, t.TempDir(), since) {
		errs = append(errs, result.Err)
	}
	if len(errs) != 5 || slices.ContainsFunc(errs, func(err error) bool { return !errors.Is(err, fs.ErrInvalid) }) {
		t.Errorf("got %v", errs)
	}
}
