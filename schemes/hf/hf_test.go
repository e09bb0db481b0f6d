package hf_test

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/hubtest"
	"github.com/fetch/fetch/internal/testkit/testenv"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/schemes/hf"
	"github.com/fetch/fetch/schemes/schemetest"
)

func TestMain(m *testing.M) {
	testenv.NoCloud()
	m.Run()
}

const (
	repo = "Ann/Model-1.5"
	root = "hf://" + repo + "/"
)

// weights is large enough to be split.
var weights = string(testfile.Random(1, 5<<20))

func model() testfile.Tree {
	return testfile.Tree{"config.json": "{}", "model.bin": weights, "a/b.txt": "b", "a/c/d.bin": weights[:2000], "z.txt": "z"}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newClient(t *testing.T, config hf.Config, policy fetch.Policy) *fetch.Client {
	t.Helper()
	registry := fetch.NewRegistry()
	must(t, registry.Register("hf", config.New))
	client, err := fetch.New(fetch.Config{Registry: registry, Policy: policy, Proxy: "direct", RetryWait: time.Millisecond})
	must(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

// start returns a hub that holds the model, and a client of it with no token.
func start(t *testing.T) (*hubtest.Hub, *fetch.Client) {
	hub := hubtest.Start(t)
	hub.Commit(repo, "main", model())
	return hub, newClient(t, hf.Config{Endpoint: hub.URL}, fetch.Policy{})
}

func read(t *testing.T, client *fetch.Client, url string, options ...fetch.Option) (string, error) {
	r, err := client.Open(t.Context(), url, options...)
	if err != nil {
		return "", err
	}
	defer r.Close()
	content, err := io.ReadAll(r)
	return string(content), err
}

func gives(t *testing.T, client *fetch.Client, url, want string, options ...fetch.Option) {
	t.Helper()
	got, err := read(t, client, url, options...)
	if err != nil || got != want {
		t.Errorf("%s gave %.20q and %v; want %.20q", url, got, err, want)
	}
}

// mirror returns the names of the files that were transferred.
func mirror(t *testing.T, client *fetch.Client, dir string) (saved []string) {
	t.Helper()
	for result := range client.Mirror(t.Context(), root, dir) {
		must(t, result.Err)
		if result.Status != fetch.Unchanged || result.Bytes > 0 {
			saved = append(saved, filepath.Base(result.Path))
		}
	}
	slices.Sort(saved)
	return saved
}

func list(t *testing.T, client *fetch.Client, url string) (entries []fetch.Info, failure error) {
	for info, err := range client.List(t.Context(), url, fetch.WithRecursion()) {
		failure = errors.Join(failure, err)
		if err == nil && !info.Mode.IsDir() {
			entries = append(entries, info)
		}
	}
	return entries, failure
}

// editing has edit change each reply of a path that holds text.
func editing(text string, edit func(reply *httptest.ResponseRecorder)) hubtest.Interceptor {
	return func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		if !strings.Contains(r.URL.Path, text) {
			next(w, r)
			return
		}
		reply := httptest.NewRecorder()
		next(reply, r)
		edit(reply)
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
	}
}

func TestSuite(t *testing.T) {
	for _, name := range []string{repo, "datasets/ann/data"} {
		t.Run(name, func(t *testing.T) {
			testenv.LongExcept(t, name, repo)
			hub := hubtest.Start(t)
			serve := func(t *testing.T, dir string) string {
				hub.Commit(name, "refs/pr/1", testfile.Read(t, dir))
				hub.Restrict(name, hubtest.Private)
				return "hf://" + name + "@refs/pr/1/"
			}
			schemetest.Suite{Scheme: "hf", Factory: hf.Config{Endpoint: hub.URL, Token: hubtest.Token}.New, Serve: serve}.Run(t)
		})
	}
}

func TestRevisions(t *testing.T) {
	hub, client := start(t)
	first := hub.Commit(repo, "main", testfile.Tree{"v": "first"})
	for _, ref := range []string{"main", "v1.0", "refs/pr/7", "refs/convert/parquet", "feature/x"} {
		hub.Commit(repo, ref, testfile.Tree{"v": ref})
	}
	hub.Commit("spaces/"+repo, "main", testfile.Tree{"v": "space"})
	for name, want := range map[string]string{
		repo: "main", "models/" + repo: "main", "spaces/" + repo: "space", repo + "@v1.0": "v1.0", repo + "@" + first: "first",
		repo + "@refs/pr/7": "refs/pr/7", repo + "@refs%2Fpr%2F7": "refs/pr/7",
		repo + "@refs/convert/parquet": "refs/convert/parquet", repo + "@feature%2Fx": "feature/x",
	} {
		entries, err := list(t, client, "hf://"+name)
		must(t, err)
		i := slices.IndexFunc(entries, func(e fetch.Info) bool { return e.Name == "v" })
		if i < 0 || entries[i].URL.String() != "hf://"+name+"/v" {
			t.Errorf("%s lists %v", name, entries)
		}
		gives(t, client, "hf://"+name+"/v", want)
	}
}

func TestPathsAreLiteral(t *testing.T) {
	hub, client := start(t)
	tree := testfile.Tree{}
	for _, name := range []string{"dt=10%3A00", "dt=10:00", "n#1", "q?x", "a+b", "a b", "x@y", "%2e%2e", `b\s`} {
		tree["odd/"+name+"/"+name] = name
	}
	hub.Commit(repo, "main", tree)
	for path, want := range tree {
		entries, err := list(t, client, root+strings.TrimSuffix(path, want))
		if err != nil || len(entries) != 1 {
			t.Fatalf("the folder of %s lists %v and %v", path, entries, err)
		}
		gives(t, client, entries[0].URL.String(), want)
	}
}

func TestAMalformedURLAsksNothing(t *testing.T) {
	hub, client := start(t)
	for _, name := range []string{"ann", "ann/", "datasets/ann", "datasets/", "ann/x@/f", "ann/../f", "ann/x@../f", "ann:80/x/f", "datasets/../x/f"} {
		if _, err := read(t, client, "hf://"+name); !errors.Is(err, fs.ErrInvalid) || !strings.Contains(err.Error(), "OWNER/REPO") {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if asked := hub.Asked(""); asked > 0 {
		t.Errorf("the hub got %d requests", asked)
	}
}

func TestAnEmptyRepositoryIsAFolder(t *testing.T) {
	hub, client := start(t)
	hub.Commit("ann/empty", "main", nil)
	for _, url := range []string{"hf://ann/empty", "hf://ann/empty/"} {
		info, statErr := client.Stat(t.Context(), url)
		entries, listErr := list(t, client, url)
		if !info.Mode.IsDir() || statErr != nil || listErr != nil || len(entries) > 0 {
			t.Errorf("%s: got %+v, %v, %v and %v", url, info, statErr, entries, listErr)
		}
	}
	if _, err := list(t, client, "hf://ann/empty@"+strings.Repeat("0", 40)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing commit gave %v", err)
	}
}

func TestAFileIsDescribedAlikeByEveryCall(t *testing.T) {
	hub, client := start(t)
	entries, err := list(t, client, root)
	must(t, err)
	for name, want := range map[string]string{
		"model.bin":   fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(weights))),
		"config.json": "gitblob:9e26dfeeb6e641a33dae4961196235bdb965b21b",
	} {
		described, err := client.Stat(t.Context(), root+name)
		must(t, err)
		r, err := client.Open(t.Context(), root+name)
		must(t, err)
		r.Close()
		listed := entries[slices.IndexFunc(entries, func(e fetch.Info) bool { return e.Name == name })]
		for _, info := range []fetch.Info{described, r.Info(), listed} {
			if info.Digest != want || info.Version != want || info.Name != name || info.URL.String() != root+name || info.Size != int64(len(model()[name])) {
				t.Errorf("got %+v; want %s", info, want)
			}
		}
		if _, err := read(t, client, root+name, fetch.WithIfChanged(r.Info())); !errors.Is(err, fetch.ErrNotModified) {
			t.Errorf("%s, if changed: got %v", name, err)
		}
	}
	if asked := len(hub.CDN.Requests("")); asked != 1 {
		t.Errorf("the CDN got %d requests; want the one Open", asked)
	}
}

func TestATreeIsOneListingOfOneCommit(t *testing.T) {
	hub, client := start(t)
	var once sync.Once
	hub.Intercept(editing("/tree/", func(*httptest.ResponseRecorder) {
		once.Do(func() {
			hub.Commit(repo, "main", testfile.Tree{"config.json": "new", "model.bin": weights[1:], "zz": "new"})
		})
	}))
	dir := t.TempDir()
	mirror(t, client, dir)
	model().Check(t, dir)
	if revisions, pages := hub.Asked("/revision/"), hub.Asked("/tree/"); revisions != 1 || pages != 3 {
		t.Errorf("asked for %d revisions and %d pages; want 1 and 3", revisions, pages)
	}
	gives(t, client, root+"config.json", "new")
}

func TestWhatSharesACommit(t *testing.T) {
	hub, client := start(t)
	batch := fetch.WithBatch()
	gives(t, client, root+"z.txt", "z", batch)
	fsys, err := client.FS(t.Context(), root)
	must(t, err)
	_, err = fs.Stat(fsys, "z.txt")
	must(t, err)
	reader, err := client.OpenReaderAt(t.Context(), root+"model.bin")
	must(t, err)
	defer reader.Close()

	hub.Commit(repo, "main", testfile.Tree{"config.json": "new", "model.bin": weights[1:]})
	hub.ExpireLinks()

	gives(t, client, "hf://"+repo+"@main/config.json", "{}", batch)
	if got, err := fs.ReadFile(fsys, "config.json"); string(got) != "{}" {
		t.Errorf("FS gave %q and %v", got, err)
	}
	got := make([]byte, 100)
	if _, err := reader.ReadAt(got, 3<<20); string(got) != weights[3<<20:][:100] {
		t.Errorf("ReadAt gave other bytes, and %v", err)
	}
	gives(t, client, root+"config.json", "new")
	gives(t, client, root+"config.json", "new", fetch.WithBatch())
}

func TestJobsThatStartTogetherAgreeOnACommit(t *testing.T) {
	hub, client := start(t)
	names := []string{"1", "2", "3", "4"}
	advance := func(*httptest.ResponseRecorder) {
		tree, version := testfile.Tree{}, fmt.Sprint(hub.Asked("/revision/"))
		for _, name := range names {
			tree[name] = version
		}
		hub.Commit(repo, "main", tree)
	}
	advance(nil)
	var mu sync.Mutex
	var arrived sync.WaitGroup
	arrived.Add(len(names))
	hub.Intercept(func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		if strings.Contains(r.URL.Path, "/revision/") {
			arrived.Done()
			arrived.Wait()
		}
		mu.Lock()
		defer mu.Unlock()
		editing("/revision/", advance)(w, r, next)
	})
	batch, got := fetch.WithBatch(), make([]string, len(names))
	var readers sync.WaitGroup
	for i, name := range names {
		readers.Go(func() { got[i], _ = read(t, client, root+name, batch) })
	}
	readers.Wait()
	if versions := slices.Compact(got); len(versions) != 1 || versions[0] == "" {
		t.Errorf("got the versions %q", versions)
	}
}

func TestASecondRunTransfersOnlyWhatChanged(t *testing.T) {
	hub, client := start(t)
	dir, want := t.TempDir(), model()
	mirror(t, client, dir)
	for name, content := range map[string]string{"config.json": "[]", "model.bin": "x" + weights[1:]} {
		hub.Commit(repo, "main", testfile.Tree{name: content})
		hub.ExpireLinks()
		want[name] = content
		others := hub.Asked(".txt") + hub.Asked("d.bin")
		if saved := mirror(t, client, dir); !slices.Equal(saved, []string{name}) {
			t.Errorf("transferred %q; want only %s", saved, name)
		}
		if now := hub.Asked(".txt") + hub.Asked("d.bin"); now != others {
			t.Errorf("%d requests were for files that the listing showed to be unchanged", now-others)
		}
		want.Check(t, dir)
	}
}

func TestFilesWithNoOriginAreRecognisedByTheirDigests(t *testing.T) {
	hub, client := start(t)
	dir := model().Write(t, t.TempDir())
	if saved := mirror(t, client, dir); len(saved) > 0 || hub.Asked("/resolve/") > 0 {
		t.Errorf("transferred %q, in %d requests", saved, hub.Asked("/resolve/"))
	}
	testfile.Tree{"z.txt": "Z"}.Write(t, dir)
	if _, err := client.Download(t.Context(), root+"z.txt", dir+"/"); !errors.Is(err, fs.ErrExist) {
		t.Errorf("an edited file gave %v", err)
	}
}

func TestALinkThatExpiresIsRenewed(t *testing.T) {
	hub, client := start(t)
	var once sync.Once
	hub.Intercept(func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		if strings.HasPrefix(r.URL.Path, "/blobs/") {
			once.Do(func() {
				w = webtest.After(w, 1<<20, func() {
					hub.Commit(repo, "main", testfile.Tree{"model.bin": weights[1:]})
					hub.ExpireLinks()
					panic(http.ErrAbortHandler)
				})
			})
		}
		next(w, r)
	})
	dir := t.TempDir()
	result, err := client.Download(t.Context(), root+"model.bin", dir+"/", fetch.WithSegments(1))
	must(t, err)
	testfile.Tree{"model.bin": weights}.Check(t, dir)
	if result.Bytes != int64(len(weights)) || hub.Asked("/resolve/") != 2 {
		t.Errorf("got %+v after %d links", result, hub.Asked("/resolve/"))
	}
}

func TestDamagedBytesAreNotSaved(t *testing.T) {
	hub, client := start(t)
	for _, name := range []string{"config.json", "model.bin"} {
		hub.Corrupt(repo, name)
		for _, url := range []string{root + name, hub.URL + "/" + repo + "/resolve/main/" + name} {
			for _, segments := range []int{1, 4} {
				dir := t.TempDir()
				_, saveErr := client.Download(t.Context(), url, dir+"/", fetch.WithSegments(segments))
				_, readErr := read(t, client, url, fetch.WithSegments(segments))
				if !errors.Is(saveErr, fetch.ErrChecksum) || !errors.Is(readErr, fetch.ErrChecksum) {
					t.Errorf("%s in %d segments: got %v and %v", url, segments, saveErr, readErr)
				}
				testfile.Tree{}.Check(t, dir)
			}
		}
	}
}

func TestASmallFileIsCheckedByItsTag(t *testing.T) {
	hub, client := start(t)
	hub.Corrupt(repo, "config.json")
	hub.Intercept(editing("/resolve", func(reply *httptest.ResponseRecorder) { reply.Header().Del("X-Linked-Etag") }))
	if _, err := read(t, client, root+"config.json"); !errors.Is(err, fetch.ErrChecksum) {
		t.Errorf("got %v", err)
	}
	gives(t, client, root+"model.bin", weights) // the CDN's tag is no digest
}

func TestAMirrorThatRelaysTheCDN(t *testing.T) {
	hub, client := start(t)
	hub.Intercept(func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		if strings.Contains(r.URL.Path, "/resolve/") {
			next = webtest.Content([]byte(weights), `"`+strings.Repeat("a", 64)+`"`)
		}
		next(w, r)
	})
	gives(t, client, root+"model.bin", weights)
}

func TestACompressedReplyIsNotHeldToTheFilesDigest(t *testing.T) {
	hub, client := start(t)
	compress := func(reply *httptest.ResponseRecorder) {
		packed := new(bytes.Buffer)
		packer := gzip.NewWriter(packed)
		_, _ = reply.Body.WriteTo(packer)
		packer.Close()
		reply.Body = packed
		reply.Header().Set("Content-Encoding", "gzip")
		reply.Header().Del("Content-Length")
	}
	for name, path := range map[string]string{"config.json": "/resolve-cache/", "a/c/d.bin": "/blobs/"} {
		hub.Intercept(editing(path, compress))
		gives(t, client, root+name, model()[name], fetch.WithCompression())
		if packed, err := read(t, client, root+name); err != nil || !strings.HasPrefix(packed, "\x1f\x8b") {
			t.Errorf("%s gave %.10q and %v", name, packed, err)
		}
	}
}

func TestARenamedRepositoryKeepsTheToken(t *testing.T) {
	hub, _ := start(t)
	hub.Restrict(repo, hubtest.Private)
	hub.Rename(repo, "bob/moved")
	dir := t.TempDir()
	mirror(t, newClient(t, hf.Config{Endpoint: hub.URL, Token: hubtest.Token}, fetch.Policy{}), dir)
	model().Check(t, dir)
}

func TestTheCDNGetsNoToken(t *testing.T) {
	hub, anonymous := start(t)
	hub.Restrict(repo, hubtest.Private)
	gives(t, newClient(t, hf.Config{Endpoint: hub.URL, Token: hubtest.Token}, fetch.Policy{}), root+"model.bin", weights)
	gives(t, anonymous, root+"model.bin", weights, fetch.WithHeader("Authorization", "Bearer "+hubtest.Token))
	for _, r := range hub.CDN.Requests("") {
		if sent := fmt.Sprint(r.URL, r.Header); strings.Contains(sent, hubtest.Token) {
			t.Errorf("the CDN got %s", sent)
		}
	}
}

func TestPagesStayOnTheEndpoint(t *testing.T) {
	hub, client := start(t)
	hub.Intercept(editing("/tree/", func(reply *httptest.ResponseRecorder) {
		reply.Header().Set("Link", strings.ReplaceAll(reply.Header().Get("Link"), hub.URL, hub.CDN.URL))
	}))
	entries, err := list(t, client, root)
	if err != nil || len(entries) != len(model()) || len(hub.CDN.Requests("")) > 0 {
		t.Errorf("got %d entries and %v", len(entries), err)
	}
}

func TestRepliesThatMakeNoSense(t *testing.T) {
	body := func(text string) func(*httptest.ResponseRecorder) {
		return func(reply *httptest.ResponseRecorder) { reply.Body = bytes.NewBufferString(text) }
	}
	redirect := func(to string) func(*httptest.ResponseRecorder) {
		return func(reply *httptest.ResponseRecorder) {
			reply.Code = http.StatusFound
			reply.Header().Set("Location", to)
		}
	}
	for _, c := range []struct {
		path string
		edit func(*httptest.ResponseRecorder)
		want string
	}{
		{"/revision/", body("<html>"), "names no commit"},
		{"/revision/", body(`{"sha":"../x"}`), "names no commit"},
		{"/revision/", redirect("?again"), "keeps redirecting"},
		{"/revision/", redirect("http://127.0.0.1:1/"), "name that as its endpoint"},
		{"/tree/", body("null"), "not a listing"},
		{"/tree/", body("[{}]"), "not a listing"},
		{"/tree/", body(`[{"path":"a"`), "not a listing"},
		{"/tree/", func(reply *httptest.ResponseRecorder) { reply.Header().Set("Link", "</more>; rel=next") }, "cut the listing short"},
	} {
		hub, client := start(t)
		hub.Intercept(editing(c.path, c.edit))
		if _, err := list(t, client, root); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v; want %q", err, c.want)
		}
	}
}

func TestABusyHubIsAskedAgain(t *testing.T) {
	for _, path := range []string{"/revision/", "/tree/", "/resolve/", "/resolve-cache/", "/blobs/"} {
		hub, client := start(t)
		var once sync.Once
		hub.Intercept(func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
			if strings.Contains(r.URL.Path, path) {
				once.Do(func() {
					next = func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) }
				})
			}
			next(w, r)
		})
		dir := t.TempDir()
		mirror(t, client, dir)
		model().Check(t, dir)
	}
}

func TestRefusals(t *testing.T) {
	hub, _ := start(t)
	for name, access := range map[string]hubtest.Access{"ann/gated": hubtest.Gated, "ann/private": hubtest.Private} {
		hub.Commit(name, "main", testfile.Tree{"f": "f"})
		hub.Restrict(name, access)
	}
	for _, c := range []struct {
		token, name string
		kind        error
		want        []string
	}{
		{"", repo + "/missing", fs.ErrNotExist, []string{"EntryNotFound"}},
		{"", repo + "@nope/z.txt", fs.ErrNotExist, []string{"RevisionNotFound: Invalid rev id: nope"}},
		{"", "ann/private/f", fs.ErrPermission, []string{"private, or does not exist", "no credentials were found in HF_TOKEN or " + os.DevNull}},
		{"", "ann/gated/f", fs.ErrPermission, []string{"is restricted", "accept the repository's terms", "no credentials were found"}},
		{hubtest.Stranger, "ann/gated/f", fs.ErrPermission, []string{"not in the authorized list", "came from the scheme's Config"}},
		{hubtest.Stranger, "ann/private/f", fs.ErrNotExist, []string{"Repository not found", "the scheme's Config"}},
		{"hf_revoked0123456789", repo + "/z.txt", schemes.ErrLogin, []string{"Invalid credentials", "came from the scheme's Config"}},
		{"hf_two\nlines0123456789", repo + "/z.txt", schemes.ErrLogin, []string{"line break"}},
	} {
		client := newClient(t, hf.Config{Endpoint: hub.URL, Token: c.token}, fetch.Policy{})
		_, openErr := read(t, client, "hf://"+c.name)
		_, statErr := client.Stat(t.Context(), "hf://"+c.name)
		for _, err := range []error{openErr, statErr} {
			text := fmt.Sprint(err)
			lacks := slices.ContainsFunc(c.want, func(want string) bool { return !strings.Contains(text, want) })
			if !errors.Is(err, c.kind) || lacks || strings.Contains(text, "0123456789") || errors.Is(err, schemes.ErrLogin) != errors.Is(c.kind, schemes.ErrLogin) {
				t.Errorf("%s: got %v; want %v, with %q", c.name, err, c.kind, c.want)
			}
		}
	}
}

func TestAnEchoedTokenIsMasked(t *testing.T) {
	hub, _ := start(t)
	hub.Intercept(func(w http.ResponseWriter, r *http.Request, _ http.HandlerFunc) {
		w.Header().Set("X-Error-Message", "bad: "+r.Header.Get("Authorization"))
		w.WriteHeader(http.StatusUnauthorized)
	})
	_, err := read(t, newClient(t, hf.Config{Endpoint: hub.URL, Token: hubtest.Token}, fetch.Policy{}), root+"z.txt")
	if text := fmt.Sprint(err); !strings.Contains(text, "bad: ") || strings.Contains(text, hubtest.Token) {
		t.Errorf("got %v", err)
	}
}

func TestAFileFromAnotherCommitIsRefused(t *testing.T) {
	hub, client := start(t)
	newer := model()
	newer["config.json"], newer["model.bin"] = "newer", weights[1:]
	hub.Commit(repo, "other", newer)
	pinned := regexp.MustCompile(`/resolve/[0-9a-f]{40}/`)
	hub.Intercept(func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		r.URL.Path, r.URL.RawPath = pinned.ReplaceAllString(r.URL.Path, "/resolve/other/"), ""
		next(w, r)
	})
	for _, name := range []string{"config.json", "model.bin"} {
		_, readErr := read(t, client, root+name)
		_, statErr := client.Stat(t.Context(), root+name)
		if !errors.Is(readErr, fetch.ErrChanged) || !errors.Is(statErr, fetch.ErrChanged) {
			t.Errorf("%s: got %v and %v", name, readErr, statErr)
		}
	}
}
