package integration

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/s3test"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
	"github.com/fetch/fetch/schemes"
	web "github.com/fetch/fetch/schemes/http"
	"github.com/fetch/fetch/schemes/s3"
	"github.com/fetch/fetch/schemes/sftp"
)

func s3Account(server *s3test.Server, secret string) s3.Config {
	return s3.Config{Endpoint: server.URL, Region: "us-east-1", Credentials: func(context.Context) (s3.Credentials, error) {
		return s3.Credentials{AccessKeyID: s3test.AccessKey, SecretAccessKey: secret}, nil
	}}
}

// tenantBucket starts a provider whose bucket "data" has the object f, and returns the option of its tenant.
func tenantBucket(t *testing.T, content string) (*s3test.Server, fetch.Option) {
	server := s3test.Start(t, s3test.Config{})
	server.Load(map[string]string{"f": content})
	return server, fetch.WithHandler("s3", s3Account(server, s3test.SecretKey).New)
}

// tenantService returns a client that has an account of its own, also with a bucket "data".
func tenantService(t *testing.T, config fetch.Config) (*fetch.Client, *s3test.Server) {
	own, _ := tenantBucket(t, "the service's")
	config.Registry = fetch.NewRegistry()
	must(t, config.Registry.Register("s3", s3Account(own, s3test.SecretKey).New))
	must(t, config.Registry.Register("lake", s3Account(own, s3test.SecretKey).New))
	must(t, config.Registry.Register("sftp", sftp.Config{}.New))
	return newClient(t, config), own
}

func TestOneURLIsEachTenantsOwnObject(t *testing.T) {
	c, own := tenantService(t, fetch.Config{})
	annsStore, ann := tenantBucket(t, "ann's")
	bobsStore, bob := tenantBucket(t, "bob's")
	for range 2 {
		wantContent(t, c, "s3://data/f", []byte("ann's"), ann)
		wantContent(t, c, "s3://data/f", []byte("bob's"), bob)
		wantContent(t, c, "s3://data/f", []byte("the service's"))
	}
	_, err := c.Copy(t.Context(), "s3://data/f", "s3://data/copy", ann)
	must(t, err)
	_, err = tally(c.Sync(t.Context(), "s3://data/", "lake://data/bob/", bob))
	must(t, err)
	must(t, c.Remove(t.Context(), "s3://data/f", bob))
	got := fmt.Sprint(annsStore.Texts(""), bobsStore.Texts(""), own.Texts(""))
	if want := "map[copy:ann's f:ann's] map[] map[bob/f:bob's f:the service's]"; got != want {
		t.Errorf("the stores have %s, want %s", got, want)
	}
}

// A copy on the server would look for the source at the target's provider.
func TestACopyBetweenTenantsIsStreamed(t *testing.T) {
	c, own := tenantService(t, fetch.Config{})
	theirs := s3test.Start(t, s3test.Config{Bucket: "theirs"})
	theirs.Load(map[string]string{"f": "ann's"})
	result, err := c.Copy(t.Context(), "s3://theirs/f", "s3://data/in", fetch.WithHandler("s3://theirs", s3Account(theirs, s3test.SecretKey).New))
	if must(t, err); result.Bytes != 5 || own.Texts("")["in"] != "ann's" {
		t.Errorf("sent %d bytes, and the store has %v", result.Bytes, own.Texts(""))
	}
	for _, r := range own.Requests("") {
		if source := r.Header.Get("X-Amz-Copy-Source"); source != "" {
			t.Errorf("the service's store was asked to copy %s", source)
		}
	}
}

func TestATenantGetsNoCredentialsOfTheService(t *testing.T) {
	t.Setenv("AWS_ACCESS_KEY_ID", s3test.AccessKey)
	t.Setenv("AWS_SECRET_ACCESS_KEY", s3test.SecretKey)
	server, _ := tenantBucket(t, "private")
	c, _ := tenantService(t, fetch.Config{Origins: map[string]fetch.OriginConfig{
		"":          {Header: http.Header{"Authorization": {"Bearer any"}}},
		"s3://data": {Handler: s3Account(server, s3test.SecretKey).New, Header: http.Header{"X-Api-Key": {"secret"}}},
	}})
	_, err := readAll(t.Context(), c, "s3://data/f", fetch.WithHandler("s3", s3.Config{Endpoint: server.URL}.New))
	wantError(t, err, fs.ErrPermission)
	for _, r := range server.Requests(s3test.Get) {
		if sent := r.Header.Get("Authorization") + r.Header.Get("X-Api-Key"); sent != "" {
			t.Errorf("the tenant's endpoint got %q", sent)
		}
	}
}

func TestOneTenantsFailureIsNotAnothers(t *testing.T) {
	c, _ := tenantService(t, fetch.Config{Attempts: 1})
	server, good := tenantBucket(t, "good")
	down := s3test.Start(t, s3test.Config{})
	down.Intercept(func(w http.ResponseWriter, _ *s3test.Request) { w.WriteHeader(http.StatusBadGateway) })
	for name, bad := range map[string]s3.Config{"a wrong key": s3Account(server, "wrong"), "an outage": s3Account(down, s3test.SecretKey)} {
		batch, failing := fetch.WithBatch(), fetch.WithHandler("s3", bad.New)
		for i := range 8 {
			if _, err := readAll(t.Context(), c, fmt.Sprint("s3://data/", i), batch, failing); err == nil {
				t.Fatalf("%s: the read passed", name)
			}
		}
		wantContent(t, c, "s3://data/f", []byte("good"), batch, good)
	}
}

func TestEachJobCanHaveItsTenant(t *testing.T) {
	c, _ := tenantService(t, fetch.Config{})
	_, ann := tenantBucket(t, "ann's")
	_, bob := tenantBucket(t, "bob's")
	dir := t.TempDir()
	list := []fetch.Job{fetch.Job{URL: "s3://data/f", Name: "ann"}.With(ann), {URL: "s3://data/f", Name: "bob"}}
	_, err := tally(c.DownloadAll(t.Context(), slices.Values(list), fetch.WithDir(dir), bob))
	must(t, err)
	testfile.Tree{"ann": "ann's", "bob": "bob's"}.Check(t, dir)
}

// Neither provider wants a login, and both give one ETag, as a hostile one could arrange.
func TestTheCacheKeepsTenantsApart(t *testing.T) {
	c, _ := tenantService(t, fetch.Config{CacheDir: t.TempDir()})
	for _, content := range []string{"ann's", "bob's"} {
		provider := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Etag", `"v1"`)
			http.ServeContent(w, r, "f", testfile.Old, strings.NewReader(content))
		})
		wantContent(t, c, "s3://data/f", []byte(content), fetch.WithKeepInCache(), fetch.WithHandler("s3", s3.Config{Endpoint: provider.URL}.New))
	}
}

func TestATenantsUploadKeepsNoRecord(t *testing.T) {
	cache := t.TempDir()
	c, own := tenantService(t, fetch.Config{CacheDir: cache})
	server, ann := tenantBucket(t, "")
	recordsDuringUpload := func(server *s3test.Server, options ...fetch.Option) (records []string) {
		server.On(s3test.Complete, func(w http.ResponseWriter, r *s3test.Request) {
			records, _ = filepath.Glob(filepath.Join(cache, "uploads", "*"))
			server.Serve(w, r)
		})
		_, err := c.Upload(t.Context(), "s3://data/large", bytes.NewReader(make([]byte, 20<<20)), options...)
		must(t, err)
		return records
	}
	if ofTenant, ofService := recordsDuringUpload(server, ann), recordsDuringUpload(own); len(ofTenant) > 0 || len(ofService) == 0 {
		t.Errorf("the tenant's upload had the records %q, and the service's %q", ofTenant, ofService)
	}
}

func TestAHandlerThatCannotServeIsRefused(t *testing.T) {
	c, own := tenantService(t, fetch.Config{})
	usable := s3Account(own, s3test.SecretKey).New
	for name, test := range map[string]struct {
		option fetch.Option
		want   error
	}{
		"no scheme":         {fetch.WithHandler("", usable), fs.ErrInvalid},
		"a path":            {fetch.WithHandler("s3://data/f", usable), fs.ErrInvalid},
		"a misspelt scheme": {fetch.WithHandler("s4", usable), fetch.ErrBlocked},
		"no factory":        {fetch.WithHandler("s3", nil), fs.ErrInvalid},
		"another kind":      {fetch.WithHandler("s3", sftp.Config{}.New), fs.ErrInvalid},
		"a failed factory":  {fetch.WithHandler("s3", func(*schemes.Env) (schemes.Handler, error) { return nil, os.ErrNotExist }), fs.ErrInvalid},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := readAll(t.Context(), c, "s3://data/f", test.option)
			wantError(t, err, test.want)
		})
	}
}

func TestThePolicyHoldsForATenantsEndpoint(t *testing.T) {
	_, ann := tenantBucket(t, "ann's")
	registry := fetch.NewRegistry()
	must(t, registry.Register("s3", s3.Config{}.New))
	c, err := fetch.New(fetch.Config{Registry: registry, Policy: fetch.Policy{PublicOnly: true}})
	must(t, err)
	_, err = readAll(t.Context(), c, "s3://data/f", ann)
	wantError(t, err, fetch.ErrBlocked)
}

func TestATenantsConnectionsAreItsOwnAndFew(t *testing.T) {
	server := webtest.Start(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "x") })
	var open, dialed atomic.Int32
	c := newClient(t, fetch.Config{Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		dialed.Add(1)
		return countingDial(&open)(ctx, network, address)
	}})
	newTenant := func() fetch.Option { return fetch.WithHandler("http", web.Config{}.New) }
	var kept []fetch.Option
	for range 10 {
		tenant := newTenant()
		kept = append(kept, tenant)
		_, err := tally(c.DownloadAll(t.Context(), jobs(server.URL+"/a", server.URL+"/b", server.URL+"/c", server.URL+"/d", server.URL+"/e"),
			tenant, fetch.WithJobs(1), fetch.WithDir(t.TempDir())))
		must(t, err)
	}
	for range 50 {
		wantContent(t, c, server.URL, []byte("x"), newTenant())
	}
	for _, tenant := range kept {
		wantContent(t, c, server.URL, []byte("x"), tenant)
	}
	if dialed.Load() != 60 {
		t.Errorf("60 tenants opened %d connections", dialed.Load())
	}
	wantOpen(t, &open, 10+4)
	must(t, c.Close())
	wantOpen(t, &open, 0)
}
