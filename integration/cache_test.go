package integration

import (
	"bytes"
	"crypto/md5"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/testenv"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
)

func cachedFiles(t *testing.T, cache string) []string {
	paths, err := filepath.Glob(filepath.Join(cache, "files", "*", "*"))
	must(t, err)
	return paths
}

func wantRequests(t *testing.T, server *webtest.Server, method string, want int) {
	t.Helper()
	if got := len(server.Requests(method)); got != want {
		t.Errorf("got %d requests %s; want %d", got, method, want)
	}
}

func TestAWarmRunOfManyPinnedFilesMakesNoRequest(t *testing.T) {
	t.Parallel()
	server := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL.Path) })
	client, lock := newClient(t, fetch.Config{CacheDir: t.TempDir()}), filepath.Join(t.TempDir(), "fetch.lock")
	want, urls := testfile.Tree{}, []string{}
	for i := range testenv.Scale(50, 1000) {
		want[fmt.Sprint(i)], urls = fmt.Sprint("/", i), append(urls, fmt.Sprint(server.URL, "/", i))
	}
	_, err := tally(client.Lock(t.Context(), lock, jobs(urls...)))
	must(t, err)
	pins, err := os.ReadFile(lock)
	must(t, err)
	dir := t.TempDir()
	_, err = tally(client.DownloadAll(t.Context(), client.ReadJobs(bytes.NewReader(pins), nil), fetch.WithDir(dir), fetch.WithLocked()))
	must(t, err)
	want.Check(t, dir)
	wantRequests(t, server, "", len(urls))
}

func TestTheCacheIsAlwaysVerified(t *testing.T) {
	t.Parallel()
	server, cache := webtest.Start(t, webtest.Content(data, `"v1"`)), t.TempDir()
	client, pin := newClient(t, fetch.Config{CacheDir: cache}), fetch.WithChecksum(sha256Of(data))
	edited := t.TempDir()
	wantDownload(t, client, server.URL+"/f", edited, data, pin)
	must(t, os.WriteFile(filepath.Join(edited, "f"), newer[:len(data)], 0o644))
	if result := wantDownload(t, client, server.URL+"/f", t.TempDir(), data, pin); result.ServedBy != fetch.FromCache || result.Bytes != 0 {
		t.Errorf("got %+v", result)
	}
	wantContent(t, client, server.URL+"/f", data, pin)
	wantRequests(t, server, "", 1)
	for _, damage := range [][]byte{newer[:len(data)], data[:10], nil} {
		must(t, os.WriteFile(cachedFiles(t, cache)[0], damage, 0o644))
		wantDownload(t, client, server.URL+"/f", t.TempDir(), data, pin)
		must(t, os.WriteFile(cachedFiles(t, cache)[0], damage, 0o644))
		wantContent(t, client, server.URL+"/f", data, pin)
	}
	wantContent(t, client, server.URL+"/f", data, pin)
	wantRequests(t, server, "", 7)
}

func TestAHitMustMatchTheURL(t *testing.T) {
	t.Parallel()
	url := webtest.Start(t, webtest.Folder(testfile.Tree{"v1": string(data), "v2": string(newer)}.Write(t, t.TempDir()))).URL
	client, oldPin, dir := newClient(t, fetch.Config{CacheDir: t.TempDir()}), fetch.WithChecksum(sha256Of(data)), t.TempDir()
	wantDownload(t, client, url+"/v1", dir, data, oldPin)
	wantDownload(t, client, url+"/v2", dir, data, oldPin) // the file in place must not vouch for the new URL
	_, err := client.Download(t.Context(), url+"/v2", t.TempDir()+"/", oldPin)
	wantError(t, err, fetch.ErrChecksum)
	_, err = client.Download(t.Context(), url+"/v1", t.TempDir()+"/", fetch.WithChecksum(sha256Of(newer)))
	wantError(t, err, fetch.ErrChecksum)
	if result := wantDownload(t, client, url+"/v1", t.TempDir(), data, oldPin); result.ServedBy != fetch.FromCache {
		t.Errorf("a wrong checksum cost the entry: %+v", result)
	}
}

func TestAFileWithoutAChecksumIsUsedAgainOnlyIfItsServerSaysSo(t *testing.T) {
	t.Parallel()
	root, cache := testfile.Tree{"f": "first"}.Write(t, t.TempDir()), t.TempDir()
	server, client := webtest.Start(t, webtest.Folder(root)), newClient(t, fetch.Config{CacheDir: cache})
	for range 2 {
		wantContent(t, client, server.URL+"/f", []byte("first"), fetch.WithKeepInCache())
	}
	wantDownload(t, client, server.URL+"/f", t.TempDir(), []byte("first"))
	wantRequests(t, server, http.MethodGet, 1)
	_, err := readAll(t.Context(), newClient(t, fetch.Config{CacheDir: cache, Offline: true}), server.URL+"/f")
	wantError(t, err, fetch.ErrBlocked)
	must(t, os.WriteFile(filepath.Join(root, "f"), []byte("later"), 0o644))
	wantContent(t, client, server.URL+"/f", []byte("later"))
}

func TestOfflineTakesFilesInPlace(t *testing.T) {
	t.Parallel()
	server, dir, cache := webtest.Start(t, webtest.Content(data, `"v1"`)), t.TempDir(), t.TempDir()
	pin, offline := fetch.WithChecksum(sha256Of(data)), newClient(t, fetch.Config{CacheDir: cache, Offline: true})
	wantDownload(t, newClient(t, fetch.Config{}), server.URL, dir, data)
	wantDownload(t, offline, server.URL, dir, data)
	_, err := offline.Download(t.Context(), server.URL, t.TempDir()+"/", pin)
	wantError(t, err, fetch.ErrBlocked)
	wantDownload(t, offline, server.URL, dir, data, pin)
	wantDownload(t, offline, server.URL, t.TempDir(), data, pin)
	wantContent(t, offline, "data:,x", []byte("x"))
	wantRequests(t, server, "", 2) // the first download, and its revalidation
}

func TestTheCacheObeysLimitsAndKeepsNoPart(t *testing.T) {
	t.Parallel()
	server, cache := webtest.Start(t, webtest.Content(big, `"v1"`)), t.TempDir()
	client, pin := newClient(t, fetch.Config{CacheDir: cache}), fetch.WithChecksum(sha256Of(big))
	r, err := client.Open(t.Context(), server.URL, pin)
	must(t, err)
	_, err = r.Read(make([]byte, 100))
	must(t, err)
	r.Close()
	_, err = readAll(t.Context(), client, server.URL, fetch.WithChecksum(sha256Of(data)))
	wantError(t, err, fetch.ErrChecksum)
	testfile.Tree{}.Check(t, cache)
	wantContent(t, client, server.URL, big, pin)
	_, err = readAll(t.Context(), client, server.URL, pin, fetch.WithMaxSize(10))
	wantError(t, err, fetch.ErrTooLarge)
	_, err = readAll(t.Context(), newClient(t, fetch.Config{CacheDir: cache, Policy: fetch.Policy{Schemes: []string{"https"}}}), server.URL, pin)
	wantError(t, err, fetch.ErrBlocked)
}

func TestClientsShareACacheWhileItIsPruned(t *testing.T) {
	t.Parallel()
	url, cache := webtest.Start(t, webtest.Content(data, `"v1"`)).URL, t.TempDir()
	var running sync.WaitGroup
	for range 4 {
		client, dir := newClient(t, fetch.Config{CacheDir: cache}), t.TempDir()
		running.Go(func() {
			for i := range 20 {
				_, downloadErr := client.Download(t.Context(), url, filepath.Join(dir, fmt.Sprint(i)), fetch.WithChecksum(sha256Of(data)))
				if _, err := client.PruneCache(time.Time{}, int64(i%2)-1); downloadErr != nil || err != nil {
					t.Error(downloadErr, err)
				}
			}
		})
	}
	running.Wait()
}

func TestPruningGoesByLastUseAndKeepsOtherFiles(t *testing.T) {
	t.Parallel()
	server := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL.Path) })
	strangers := testfile.Tree{"files/notes.txt": "1", "files/x/" + strings.Repeat("a", 64): "2", "mine": "3"}
	cache := strangers.Write(t, t.TempDir())
	client := newClient(t, fetch.Config{CacheDir: cache})
	read := func(path string) {
		wantContent(t, client, server.URL+path, []byte(path), fetch.WithChecksum(sha256Of([]byte(path))))
	}
	for i, path := range []string{"/a", "/b", "/c"} {
		read(path)
		hash, used := strings.TrimPrefix(sha256Of([]byte(path)).String(), "sha256:"), testfile.Old.Add(time.Duration(i)*time.Hour)
		must(t, os.Chtimes(filepath.Join(cache, "files", hash[:2], hash), used, used))
	}
	read("/a")
	for _, step := range []struct {
		before   time.Time
		maxBytes int64
	}{{time.Time{}, 4}, {time.Now().Add(-time.Hour), -1}, {time.Time{}, 0}} {
		read("/a")
		if removed, err := client.PruneCache(step.before, step.maxBytes); err != nil || removed != (fetch.CacheUsage{Files: 1, Bytes: 2}) {
			t.Errorf("%v: got %v, %v", step, removed, err)
		}
	}
	wantRequests(t, server, "", 3)
	strangers.Check(t, cache)
}

func TestTheStoredLockAndCacheOpen(t *testing.T) {
	t.Parallel()
	sample, err := os.ReadFile("testdata/format1.lock")
	must(t, err)
	dir, lock := t.TempDir(), filepath.Join(t.TempDir(), "fetch.lock")
	client := newClient(t, fetch.Config{CacheDir: testfile.Read(t, "testdata/cache1").Write(t, t.TempDir()), Offline: true})
	_, err = tally(client.DownloadAll(t.Context(), client.ReadJobs(bytes.NewReader(sample), nil), fetch.WithDir(dir)))
	must(t, err)
	testfile.Tree{"data/a.txt": "pinned\n"}.Check(t, dir)
	_, err = tally(client.Lock(t.Context(), lock, client.ReadJobs(bytes.NewReader(sample), nil)))
	must(t, err)
	testfile.Tree{"fetch.lock": string(sample)}.Check(t, filepath.Dir(lock))

	must(t, os.WriteFile(lock, bytes.Replace(sample, []byte("lock 1"), []byte("lock 3"), 1), 0o644))
	_, err = tally(client.Lock(t.Context(), lock, nil))
	wantError(t, err, fs.ErrInvalid)
}

func TestTheStoredLockOfFormat2Opens(t *testing.T) {
	t.Parallel()
	sample, err := os.ReadFile("testdata/format2.lock")
	must(t, err)
	dir := testfile.Tree{"fetch.lock": string(sample)}.Write(t, t.TempDir())
	client := newClient(t, fetch.Config{CacheDir: testfile.Read(t, "testdata/cache1").Write(t, t.TempDir()), Offline: true})
	_, err = tally(client.DownloadAll(t.Context(), client.ReadJobs(bytes.NewReader(sample), nil), fetch.WithDir(dir)))
	must(t, err)
	_, err = tally(client.Lock(t.Context(), filepath.Join(dir, "fetch.lock"), client.ReadJobs(bytes.NewReader(sample), nil)))
	must(t, err)
	testfile.Tree{"data/a.txt": "pinned\n", "fetch.lock": string(sample)}.Check(t, dir)
}

func TestALockHoldsNoLoginOfAWebURL(t *testing.T) {
	t.Parallel()
	url, dir := webtest.Start(t, webtest.Content(data, `"v1"`)).URL, t.TempDir()
	lock, cache := filepath.Join(t.TempDir(), "lock"), t.TempDir()
	withLogin := func(login string) string { return strings.Replace(url, "//", "//"+login+"@", 1) }
	_, err := tally(newClient(t, fetch.Config{CacheDir: cache}).Lock(t.Context(), lock, jobs(withLogin("secret")+"/a", withLogin("ann:secret")+"/b")))
	must(t, err)
	pins, err := os.ReadFile(lock)
	if err != nil || bytes.Contains(pins, []byte("secret")) {
		t.Errorf("got %q, %v", pins, err)
	}
	offline := newClient(t, fetch.Config{CacheDir: cache, Offline: true})
	_, err = tally(offline.DownloadAll(t.Context(), offline.ReadJobs(bytes.NewReader(pins), nil), fetch.WithDir(dir)))
	must(t, err)
}

func TestAnOlderVersionInTheCacheCostsNoPart(t *testing.T) {
	t.Parallel()
	asMD5, err := fetch.ParseChecksum(fmt.Sprintf("%x", md5.Sum(newer)))
	must(t, err)
	for _, pin := range []fetch.Checksum{sha256Of(newer), asMD5} {
		second := webtest.Content(newer, `"v2"`)
		url := webtest.Start(t, inSequence(webtest.Content(data, `"v1"`), cutAfter(400, second), second)).URL
		client := newClient(t, fetch.Config{CacheDir: t.TempDir()})
		wantDownload(t, client, url, t.TempDir(), data, fetch.WithChecksum(sha256Of(data)))
		dir := leavePart(t, url, fetch.WithChecksum(pin))
		if result := wantDownload(t, client, url, dir, newer, fetch.WithChecksum(pin)); result.Status != fetch.Resumed {
			t.Errorf("got %+v", result)
		}
	}
}

func TestAChangeToTheCacheWhileItIsReadIsAnError(t *testing.T) {
	t.Parallel()
	url, cache := webtest.Start(t, webtest.Content(data, `"v1"`)).URL, t.TempDir()
	client, pin := newClient(t, fetch.Config{CacheDir: cache}), fetch.WithChecksum(sha256Of(data))
	for _, damage := range [][]byte{data[:10], newer[:len(data)]} {
		wantContent(t, client, url, data, pin)
		r, err := client.Open(t.Context(), url, pin)
		must(t, err)
		must(t, os.WriteFile(cachedFiles(t, cache)[0], damage, 0o644))
		if _, err := io.ReadAll(r); err == nil {
			t.Errorf("%d wrong bytes were given", len(damage))
		}
		r.Close()
	}
}

func TestACacheHitCountsOnlyForTheURLAndPolicyThatGaveIt(t *testing.T) {
	t.Parallel()
	good, bad := webtest.Start(t, reply(200, data)).URL, webtest.Start(t, reply(200, newer)).URL
	cache, dir, pin := t.TempDir(), t.TempDir(), fetch.WithChecksum(sha256Of(data))
	client := newClient(t, fetch.Config{CacheDir: cache})
	wantContent(t, client, good, data, pin)
	for range 2 {
		wantDownload(t, client, bad, dir, data, pin, fetch.WithFallback(good))
	}
	_, err := readAll(t.Context(), client, bad, pin)
	wantError(t, err, fetch.ErrChecksum)
	_, err = readAll(t.Context(), newClient(t, fetch.Config{CacheDir: cache, Policy: fetch.Untrusted()}), good, pin)
	wantError(t, err, fetch.ErrBlocked)

	offline := newClient(t, fetch.Config{CacheDir: cache, Offline: true})
	for url, want := range map[string]error{good: nil, bad: fetch.ErrBlocked} {
		_, err = offline.Download(t.Context(), url, t.TempDir()+"/", pin, fetch.WithDryRun())
		wantError(t, err, want)
	}
}
