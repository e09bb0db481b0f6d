package integration

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/testcert"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
	"github.com/fetch/fetch/schemes"
	web "github.com/fetch/fetch/schemes/http"
	"github.com/fetch/fetch/schemes/s3"
)

// alikeFile serves content with the ETag and the time of every other such file, and lists it as the bucket's only object.
func alikeFile(content []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		isListing := r.URL.Query().Has("list-type") && r.URL.Query().Get("prefix") == ""
		if !isListing && !strings.HasSuffix(r.URL.Path, "/f") {
			http.NotFound(w, r)
			return
		}
		if isListing {
			_, _ = fmt.Fprintf(w, `<ListBucketResult><IsTruncated>false</IsTruncated><Contents><Key>f</Key><Size>%d</Size><ETag>"v1"</ETag>`+
				`<LastModified>%s</LastModified></Contents></ListBucketResult>`, len(content), testfile.Old.Format(time.RFC3339))
			return
		}
		w.Header().Set("Etag", `"v1"`)
		http.ServeContent(w, r, "f", testfile.Old, bytes.NewReader(content))
	}
}

// at returns a new option each time, as a service that has been restarted would have.
func at(provider *webtest.Server) fetch.Option {
	return fetch.WithHandler("s3", s3.Config{Endpoint: provider.URL}.New)
}

func TestOnlyTheSameAccountResumesAPart(t *testing.T) {
	c, _ := tenantService(t, fetch.Config{Attempts: 1})
	anns, bobs := testfile.Random(1, 4<<20), testfile.Random(2, 4<<20)
	var isCut atomic.Bool
	ann := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		if isCut.Load() {
			cutAfter(2<<20, alikeFile(anns))(w, r)
		} else {
			alikeFile(anns)(w, r)
		}
	})
	for want, next := range map[fetch.Status]*webtest.Server{fetch.Resumed: ann, fetch.Saved: webtest.Start(t, alikeFile(bobs))} {
		path := filepath.Join(t.TempDir(), "f")
		isCut.Store(true)
		_, err := c.Download(t.Context(), "s3://data/f", path, at(ann), fetch.WithSegments(1))
		wantError(t, err, fetch.ErrNetwork)
		isCut.Store(false)
		result, err := c.Download(t.Context(), "s3://data/f", path, at(next))
		got, _ := os.ReadFile(path)
		if must(t, err); result.Status != want || bytes.Equal(got, anns) != (next == ann) || bytes.Equal(got, bobs) == (next == ann) {
			t.Errorf("the file was %s, and has the wrong bytes or should have been %s", result.Status, want)
		}
	}
}

func TestOnlyTheSameAccountFindsASyncDone(t *testing.T) {
	c, own := tenantService(t, fetch.Config{CacheDir: t.TempDir()})
	ann, bob, dir := webtest.Start(t, alikeFile([]byte("ann"))), webtest.Start(t, alikeFile([]byte("bob"))), t.TempDir()
	for _, target := range []string{dir, "lake://data/t/"} {
		sync := func(provider *webtest.Server) (reads int) {
			before := len(provider.Requests(http.MethodGet))
			_, err := tally(c.Sync(t.Context(), "s3://data/", target, at(provider)))
			must(t, err)
			return len(slices.DeleteFunc(provider.Requests(http.MethodGet)[before:], func(r *http.Request) bool { return r.URL.Path != "/data/f" }))
		}
		if first, second := sync(ann), sync(ann); first == 0 || second > 0 {
			t.Errorf("%s: the file was read %d times, and then %d times", target, first, second)
		}
		sync(bob)
	}
	testfile.Tree{"f": "bob"}.Check(t, dir)
	if got := own.Texts("")["t/f"]; got != "bob" {
		t.Errorf("the bucket has %q", got)
	}
}

func TestOneUsersDownloadIsNotUpToDateForAnother(t *testing.T) {
	server := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		user, _, _ := r.BasicAuth()
		alikeFile([]byte(user))(w, r)
	})
	c, dir := newClient(t, fetch.Config{}), t.TempDir()
	for _, user := range []string{"ann", "bob"} {
		_, err := c.Download(t.Context(), server.URL+"/f", filepath.Join(dir, "f"), fetch.WithCredential(user, "secret"))
		must(t, err)
		testfile.Tree{"f": user}.Check(t, dir)
	}
}

func TestACallThatItsHandlerDoesNotServeIsRefused(t *testing.T) {
	c, own := tenantService(t, fetch.Config{CacheDir: t.TempDir()})
	ctx, dir := t.Context(), t.TempDir()
	const chosen, target = "s3://data/f", "lake://data/tenant/"
	for _, where := range []string{"sftp", "s3://other", "s3://DATA"} {
		tenant := fetch.WithHandler(where, s3.Config{}.New)
		_, openErr := c.Open(ctx, chosen, tenant)
		_, createErr := c.Create(ctx, chosen, tenant)
		_, copyErr := c.Copy(ctx, chosen, target, tenant)
		errs := []error{openErr, createErr, copyErr, c.Remove(ctx, chosen, tenant)}
		for _, results := range []iter.Seq[fetch.Result]{
			c.Sync(ctx, "s3://data/", target, tenant), c.CopyAll(ctx, []string{chosen}, target, tenant), c.Move(ctx, []string{chosen}, target, tenant),
			c.RemoveAll(ctx, []string{chosen}, tenant), c.DownloadAll(ctx, jobs(chosen), fetch.WithDir(dir), tenant),
			c.DownloadAll(ctx, slices.Values([]fetch.Job{fetch.Job{URL: chosen}.With(tenant)}), fetch.WithDir(dir)),
		} {
			_, err := tally(results)
			errs = append(errs, err)
		}
		for _, err := range errs {
			wantError(t, err, fetch.ErrBlocked)
		}
	}
	if sent := own.Requests(""); len(sent) > 0 {
		t.Errorf("the service's store got %d requests", len(sent))
	}
}

func TestAFallbackMustBeTheTenantsToo(t *testing.T) {
	c, _ := tenantService(t, fetch.Config{})
	_, ann := tenantBucket(t, "ann's")
	wantContent(t, c, "s3://data/none", []byte("ann's"), ann, fetch.WithFallback("s3://data/f"))
	_, err := readAll(t.Context(), c, "s3://data/none", ann, fetch.WithFallback("lake://data/f"))
	wantError(t, err, fetch.ErrBlocked)
	_, err = tally(c.DownloadAll(t.Context(), c.ReadJobs(strings.NewReader("s3://data/none\tlake://data/f\n"), nil), ann, fetch.WithDir(t.TempDir())))
	wantError(t, err, fetch.ErrBlocked)
}

func TestATenantsRedirectGetsNoIdentityOfTheService(t *testing.T) {
	mutual, keyed := webtest.StartMutualTLS(t, alikeFile(data)), webtest.Start(t, alikeFile(data))
	settings := testcert.Get().Client()
	settings.Certificates = testcert.Get().Server().Certificates
	c := newClient(t, fetch.Config{TLS: settings, Origins: map[string]fetch.OriginConfig{keyed.URL: {Header: http.Header{"X-Api-Key": {"secret"}}}}})
	follow := func(to *webtest.Server) error {
		theirs := webtest.Start(t, redirectTo(to.URL+"/f"))
		_, err := readAll(t.Context(), c, theirs.URL, fetch.WithHandler(theirs.URL, web.Config{}.New))
		return err
	}
	wantError(t, follow(mutual), fetch.ErrBlocked)
	if must(t, follow(keyed)); keyed.Requests(http.MethodGet)[0].Header.Get("X-Api-Key") != "" {
		t.Error("the service's key was sent")
	}
}

func TestATenantGetsNoSettingsOfTheService(t *testing.T) {
	var dialed atomic.Pointer[string]
	c, own := tenantService(t, fetch.Config{Attempts: 1, Dial: func(_ context.Context, _, address string) (net.Conn, error) {
		dialed.Store(&address)
		return nil, errors.New("this test has no network")
	}})
	t.Setenv("AWS_ENDPOINT_URL", own.URL)
	t.Setenv("AWS_PROFILE", "missing")
	t.Setenv("AWS_REGION", "eu-west-1")
	_, err := c.Stat(t.Context(), "s3://data/f", fetch.WithHandler("s3", s3.Config{}.New))
	if address := dialed.Load(); address == nil || *address != "data.s3.us-east-1.amazonaws.com:443" {
		t.Errorf("got %v", err)
	}
	_, err = c.Stat(t.Context(), "s3://data/f", fetch.WithHandler("s3", s3.Config{Profile: "service"}.New))
	wantError(t, err, fs.ErrInvalid)
}

func TestATenantGetsNoCertificateOfTheService(t *testing.T) {
	server := webtest.StartMutualTLS(t, alikeFile(data))
	settings := testcert.Get().Client()
	settings.Certificates = testcert.Get().Server().Certificates
	c := newClient(t, fetch.Config{TLS: settings, Attempts: 1})
	wantContent(t, c, server.URL+"/f", data)
	if _, err := readAll(t.Context(), c, server.URL+"/f", fetch.WithHandler("https", web.Config{}.New)); err == nil {
		t.Error("the tenant was let in")
	}
}

// closable fails once it has been closed.
type closable struct{ closes *atomic.Int32 }

func (c closable) Open(context.Context, *schemes.Request) (*schemes.Response, error) {
	if c.closes.Load() > 0 {
		return nil, fs.ErrClosed
	}
	return &schemes.Response{Info: schemes.Info{Size: -1}, Body: io.NopCloser(bytes.NewReader(data))}, nil
}

func (c closable) Close() error {
	c.closes.Add(1)
	return nil
}

func TestATenantsHandlerIsClosedOnlyWithItsClient(t *testing.T) {
	var made []closable
	factory := func(*schemes.Env) (schemes.Handler, error) {
		made = append(made, closable{new(atomic.Int32)})
		return made[len(made)-1], nil
	}
	registry := fetch.NewRegistry()
	must(t, registry.Register("own", factory))
	c, err := fetch.New(fetch.Config{Registry: registry})
	must(t, err)
	var tenants []fetch.Option
	for range 8 {
		tenants = append(tenants, fetch.WithHandler("own", factory))
	}
	for _, tenant := range slices.Concat(tenants, tenants) {
		wantContent(t, c, "own://host/f", data, tenant)
	}
	if len(made) != 1+len(tenants) {
		t.Errorf("%d handlers were made", len(made))
	}
	must(t, c.Close())
	for i, handler := range made {
		if handler.closes.Load() != 1 {
			t.Errorf("handler %d was closed %d times", i, handler.closes.Load())
		}
	}
}

// The records of the released versions name no user, and are those that a call without one makes.
func TestAPartThatNamesNoUserIsResumedWithOne(t *testing.T) {
	server := webtest.Start(t, inSequence(cutAfter(len(big)/2, alikeFile(big)), alikeFile(big)))
	dir := leavePart(t, server.URL+"/f")
	if result := wantDownload(t, newClient(t, fetch.Config{}), server.URL+"/f", dir, big, fetch.WithCredential("ann", "secret")); result.Status != fetch.Resumed {
		t.Errorf("the file was %s", result.Status)
	}
}
