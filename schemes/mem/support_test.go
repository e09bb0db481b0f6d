package mem_test

import (
	"io"
	"strings"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/testenv"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/schemes/mem"
	"github.com/fetch/fetch/uri"
)

func TestMain(m *testing.M) {
	testenv.NoCloud()
	testenv.RunApart(m)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newClient returns a client whose s3 is served by factory.
func newClient(t *testing.T, factory schemes.Factory, config fetch.Config) *fetch.Client {
	t.Helper()
	config.Registry, config.Proxy = fetch.NewRegistry(), "direct"
	if config.CacheDir == "" {
		config.CacheDir = t.TempDir()
	}
	must(t, config.Registry.Register("s3", factory))
	client, err := fetch.New(config)
	must(t, err)
	t.Cleanup(func() { client.Close() })
	return client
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

func wantContent(t *testing.T, client *fetch.Client, url, want string) {
	t.Helper()
	if got, err := read(t, client, url); got != want || err != nil {
		t.Errorf("%s: got %.40q, %v; want %.40q", url, got, err, want)
	}
}

// handler has the methods that tests call without a client.
type handler interface {
	schemes.Handler
	schemes.Describer
	schemes.Stater
	schemes.Lister
	schemes.Uploader
	schemes.Copier
	schemes.Remover
	schemes.BatchRemover
	schemes.Renamer
}

func handlerOf(t *testing.T, store *mem.Store) handler {
	h, err := store.New(new(schemes.Env))
	must(t, err)
	return h.(handler)
}

// at returns a request for a key in the bucket "data".
func at(key string) *schemes.Request {
	u, err := uri.Parser{Literal: true}.Parse("s3://data/" + key)
	if err != nil {
		panic(err)
	}
	return &schemes.Request{URL: u}
}

func uploadOf(key, content string) *schemes.UploadRequest {
	return &schemes.UploadRequest{Request: *at(key), Body: strings.NewReader(content), Size: int64(len(content))}
}

// load stores each text under its key. Unlike a client, it can store a folder's marker.
func load(t *testing.T, store *mem.Store, texts map[string]string) {
	t.Helper()
	h := handlerOf(t, store)
	for key, text := range texts {
		must(t, h.Upload(t.Context(), uploadOf(key, text)))
	}
}

// textsOf returns what each key in the bucket "data" holds.
func textsOf(t *testing.T, store *mem.Store) map[string]string {
	t.Helper()
	h, req, texts := handlerOf(t, store), at(""), map[string]string{}
	for req.Deep = true; ; {
		page, err := h.List(t.Context(), req)
		must(t, err)
		for _, entry := range page.Entries {
			resp, err := h.Open(t.Context(), &schemes.Request{URL: entry.URL})
			must(t, err)
			content, err := io.ReadAll(resp.Body)
			must(t, err)
			texts[strings.Join(entry.URL.Segments(), "/")] = string(content)
		}
		if req.Cursor = page.Next; page.Next == "" {
			return texts
		}
	}
}
