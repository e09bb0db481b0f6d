package fetch_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// recordingSite serves one text at every path but a folder's, and records its last requests.
type recordingSite struct {
	traits schemes.Traits

	mu         sync.Mutex
	stats      int
	opened     schemes.Request
	uploadSize int64
}

func (s *recordingSite) Traits() schemes.Traits { return s.traits }

func (s *recordingSite) Stat(context.Context, *schemes.Request) (schemes.Info, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stats++
	return schemes.Info{}, errors.ErrUnsupported
}

func (s *recordingSite) Open(_ context.Context, req *schemes.Request) (*schemes.Response, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.opened = *req
	switch {
	case strings.HasSuffix(req.URL.Path(), "/"):
		return nil, schemes.ErrIsDir
	case req.Header.Get("If-None-Match") == `"1"`:
		return nil, fetch.ErrNotModified
	}
	return &schemes.Response{Info: schemes.Info{Size: 4, Version: `"1"`}, Body: io.NopCloser(strings.NewReader("text")), Steady: true}, nil
}

func (s *recordingSite) List(context.Context, *schemes.Request) (*schemes.Listing, error) {
	return nil, schemes.ErrNotDir
}

func (s *recordingSite) Upload(_ context.Context, req *schemes.UploadRequest) error {
	s.uploadSize = req.Size
	_, err := io.Copy(io.Discard, req.Body)
	return err
}

func TestTheTraitsOfHTTPWorkUnderAnyName(t *testing.T) {
	// Each check reports whether the client treated the site as it does a web server.
	checks := []struct {
		name, trait string
		isWebLike   func(client *fetch.Client, site *recordingSite, root string) bool
	}{
		{"the server evaluates a condition", "HTTPSemantics", func(client *fetch.Client, site *recordingSite, root string) bool {
			_, err := client.Open(t.Context(), root+"f", fetch.WithIfChanged(fetch.Info{Size: 4, Version: `"1"`}))
			return errors.Is(err, fetch.ErrNotModified) && site.opened.Header.Get("If-None-Match") != "" && site.stats == 0
		}},
		{"a stored login awaits a challenge", "HTTPSemantics", func(client *fetch.Client, site *recordingSite, root string) bool {
			_, err := client.Stat(t.Context(), root+"f")
			return err == nil && site.opened.AwaitChallenge
		}},
		{"a short upload is measured", "HTTPSemantics", func(client *fetch.Client, site *recordingSite, root string) bool {
			_, err := client.Upload(t.Context(), root+"f", struct{ io.Reader }{strings.NewReader("text")}, fetch.WithIfExists(fetch.Overwrite))
			return err == nil && site.uploadSize == 4
		}},
		{"a download is not preceded by a Stat", "OneTimeLinks", func(client *fetch.Client, site *recordingSite, root string) bool {
			path := filepath.Join(t.TempDir(), "f")
			if err := os.WriteFile(path, []byte("older"), 0o600); err != nil {
				t.Fatal(err)
			}
			_, err := client.Download(t.Context(), root+"f", path, fetch.WithIfExists(fetch.Update))
			return err == nil && site.stats == 0
		}},
		{"a folder is known by opening it", "IndexPages", func(client *fetch.Client, _ *recordingSite, root string) bool {
			info, err := client.Stat(t.Context(), root+"d/")
			return err == nil && info.Mode.IsDir()
		}},
		{"a page is not taken for a file", "IndexPages", func(client *fetch.Client, _ *recordingSite, root string) bool {
			for _, err := range client.List(t.Context(), root+"d/", fetch.WithRecursion()) {
				return err != nil && strings.Contains(err.Error(), "no index")
			}
			return false
		}},
	}
	for _, c := range []struct {
		scheme string
		traits schemes.Traits
		want   []string
	}{
		{"site", schemes.Traits{}, nil},
		{"site", schemes.Traits{HTTPSemantics: true}, []string{"HTTPSemantics"}},
		{"site", schemes.Traits{OneTimeLinks: true}, []string{"OneTimeLinks"}},
		{"site", schemes.Traits{IndexPages: true}, []string{"IndexPages"}},
		{"http", schemes.Traits{}, []string{"HTTPSemantics", "OneTimeLinks", "IndexPages"}},
	} {
		for _, check := range checks {
			site, registry := &recordingSite{traits: c.traits}, new(fetch.Registry)
			if err := registry.Register(c.scheme, func(*schemes.Env) (schemes.Handler, error) { return site, nil }); err != nil {
				t.Fatal(err)
			}
			stored := func(*uri.URL) (schemes.Credential, bool) {
				return schemes.Credential{User: "ann", Password: "pw"}, true
			}
			client, err := fetch.New(fetch.Config{Registry: registry, Credentials: stored})
			if err != nil {
				t.Fatal(err)
			}
			if got := check.isWebLike(client, site, c.scheme+"://host/"); got != slices.Contains(c.want, check.trait) {
				t.Errorf("%s with %v: %s: got %v", c.scheme, c.want, check.name, got)
			}
		}
	}
}
