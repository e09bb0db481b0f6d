package integration

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/ftptest"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

func TestEachLoginHasItsOwnCookies(t *testing.T) {
	var sessions atomic.Int32
	url := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		if _, err := r.Cookie("session"); err != nil {
			http.SetCookie(w, &http.Cookie{Name: "session", Value: fmt.Sprint(sessions.Add(1))})
		}
		fmt.Fprint(w, r.Header.Get("Cookie"))
	}).URL
	logins := []fetch.Option{
		fetch.WithCredential("ann", "a"), fetch.WithCredential("bob", "b"), fetch.WithCredential("bob", "guess"),
		fetch.WithHeader("Authorization", "Bearer 1"), fetch.WithHeader("X-Key", "2"), fetch.WithHeader("User-Agent", "other"),
	}
	client := newClient(t, fetch.Config{})
	for _, login := range logins {
		wantContent(t, client, url, nil, login)
	}
	for i, login := range logins {
		wantContent(t, client, url, fmt.Append(nil, "session=", i+1), login)
	}
	wantContent(t, client, url, fmt.Append(nil, "session=", len(logins)))

	wantContent(t, client, url+"?access_token=ann", nil)

	jar, err := fetch.ReadCookies(strings.NewReader("127.0.0.1 FALSE / FALSE 0 consent yes"))
	must(t, err)
	client = newClient(t, fetch.Config{Jar: jar})
	wantContent(t, client, url, []byte("consent=yes"), logins[0])
	wantContent(t, client, url, []byte("consent=yes"))
}

func TestTheDefaultLoginWaitsForARefusal(t *testing.T) {
	netrc, err := fetch.ReadNetrc(strings.NewReader("default login ann password secret"))
	must(t, err)
	files := testfile.Tree{"f": "f"}
	open, private := startFTP(t, files, ftptest.Config{}), startFTP(t, files, ftptest.Config{User: "ann", Password: "secret"})
	client := newClient(t, fetch.Config{Credentials: netrc})
	for range 2 {
		wantContent(t, client, open.URL+"f", []byte("f"))
		wantContent(t, client, private.URL+"f", []byte("f"))
	}
	if got := fmt.Sprint(open.Commands("USER"), private.Commands("USER")); got != "[USER anonymous] [USER anonymous USER ann]" {
		t.Errorf("got %s", got)
	}
}

func TestAnUploadSatisfiesAServersDemands(t *testing.T) {
	netrc, err := fetch.ReadNetrc(strings.NewReader("default login ann password secret"))
	must(t, err)
	client, dir := newClient(t, fetch.Config{Credentials: netrc}), t.TempDir()
	url := webtest.Start(t, ifAsked("Authorization", webtest.Folder(dir), func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(http.StatusUnauthorized)
	})).URL
	_, err = client.Upload(t.Context(), url+"/piped", iotest.HalfReader(bytes.NewReader(data)))
	must(t, err)
	url = webtest.Start(t, ifAsked("Expect", reply(417, nil), webtest.Folder(dir))).URL
	_, err = client.Upload(t.Context(), url+"/unasked", bytes.NewReader(data))
	must(t, err)
	testfile.Tree{"piped": string(data), "unasked": string(data)}.Check(t, dir)
}

func TestAnOptionIsObeyedOrRefused(t *testing.T) {
	client, url := newClient(t, fetch.Config{}), webtest.Start(t, v1).URL
	right, wrong := fetch.WithChecksum(sha256Of(data)), fetch.WithChecksum(sha256Of(newer))
	sumsOf := func(content []byte, name string) fetch.Option {
		sums, _ := fetch.ReadSums(strings.NewReader(sha256Of(content).String() + "  " + name))
		return fetch.WithSums(sums)
	}
	type options = []fetch.Option
	for name, c := range map[string]struct {
		options options
		want    error
	}{
		"a wrong checksum first":    {options{wrong, right}, fetch.ErrChecksum},
		"wrong sums and a checksum": {options{sumsOf(newer, "f"), right}, fetch.ErrChecksum},
		"wrong sums first":          {options{sumsOf(newer, "f"), sumsOf(data, "f")}, fetch.ErrChecksum},
		"sums that lack the file":   {options{sumsOf(data, "g")}, fetch.ErrChecksum},
		"a second file that has it": {options{sumsOf(data, "g"), sumsOf(data, "f")}, nil},
		"a tree's sums":             {options{fetch.WithTreeSums("SUMS")}, fs.ErrInvalid},
		"a filter that excludes":    {options{fetch.WithExclude("f")}, fs.ErrInvalid},
		"a listing's options":       {options{fetch.WithInclude("f"), fetch.WithDepth(1), fetch.WithGlob()}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			_, openErr := readAll(t.Context(), client, url+"/f", c.options...)
			_, downloadErr := client.Download(t.Context(), url+"/f", dir+"/1/", c.options...)
			_, uploadErr := client.Upload(t.Context(), "file://"+dir+"/2/f", bytes.NewReader(data), c.options...)
			_, copyErr := client.Copy(t.Context(), url+"/f", "file://"+dir+"/3/", c.options...)
			_, batchErr := tally(client.DownloadAll(t.Context(), jobs(url+"/f"), append(c.options, fetch.WithDir(dir+"/4"))...))
			for _, err := range []error{openErr, downloadErr, uploadErr, copyErr, batchErr} {
				wantError(t, err, c.want)
			}
			if got := testfile.Read(t, dir); c.want != nil && len(got) > 0 {
				t.Errorf("%d files were written", len(got))
			}
		})
	}

	dir := t.TempDir()
	_, err := client.Upload(t.Context(), "file://"+dir+"/f", bytes.NewReader(data), fetch.WithRange(1, 1))
	wantError(t, err, fs.ErrInvalid)
	_, err = client.Download(t.Context(), url+"/", dir+"/", fetch.WithRecursion())
	wantError(t, err, fs.ErrInvalid)
	_, err = client.Download(t.Context(), url, "f", fetch.WithDir(dir))
	must(t, err)
	testfile.Tree{"f": string(data)}.Check(t, dir)
}

func TestEveryJobOfAListThatIsReadOnceHasItsOwnResult(t *testing.T) {
	client, good, missing := newClient(t, fetch.Config{}), webtest.Start(t, v1).URL, webtest.Start(t, http.NotFound).URL
	list := fmt.Sprintf("%s/a\n out=\xff\n checksum=%s\n%s/b\nbad line\n%[3]s/b\n%[1]s/c\n%[1]s/c\n", good, sha256Of(newer), missing)
	got := make([]string, 6)
	for result := range client.DownloadAll(t.Context(), client.ReadJobs(strings.NewReader(list), nil), fetch.WithNamesFirst(), fetch.WithDir(t.TempDir())) {
		got[result.Index] += fmt.Sprint(result.Status, errors.Is(result.Err, fs.ErrNotExist))
	}
	if want := []string{"failedfalse", "failedtrue", "failedfalse", "failedtrue", "savedfalse", "skippedfalse"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestACallEndsThoughItsSourceIsIdle(t *testing.T) {
	client, dir := newClient(t, fetch.Config{}), t.TempDir()
	web, ftp := webtest.Start(t, webtest.Folder(dir)), startFTP(t, nil, ftptest.Config{Root: dir})
	idle := func(start string) io.Reader {
		reader, writer := io.Pipe()
		t.Cleanup(func() { writer.Close() })
		return io.MultiReader(strings.NewReader(start), reader)
	}
	for _, url := range []string{web.URL + "/f", ftp.URL + "f", "file://" + dir + "/f"} {
		ctx, cancel := context.WithCancel(t.Context())
		_, err := client.Upload(ctx, url, idle("start"), fetch.WithProgress(func(fetch.Progress) { time.AfterFunc(10*time.Millisecond, cancel) }))
		wantError(t, err, context.Canceled)
	}
	testfile.Tree{}.Check(t, dir)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var last fetch.Result
	for last = range client.DownloadAll(ctx, client.ReadJobs(idle("data:,a\ndata:,b\n"), nil), fetch.WithDir(t.TempDir())) {
		cancel()
	}
	if !errors.Is(last.Err, context.Canceled) || last.Index != 0 {
		t.Errorf("got %+v", last)
	}
}

func TestAnUploadMustBeSentWholeAndOfOneVersion(t *testing.T) {
	client := newClient(t, fetch.Config{})
	unread := webtest.Start(t, reply(201, nil)).URL
	for _, source := range []io.Reader{bytes.NewReader(data), bytes.NewReader(big), iotest.HalfReader(bytes.NewReader(big))} {
		if _, err := client.Upload(t.Context(), unread, source); err == nil {
			t.Error("a reply that came before the body counted")
		}
	}
	emptied := webtest.Start(t, ifMethod(http.MethodHead, webtest.Content(nil, `"0"`), webtest.Folder(t.TempDir()))).URL
	if _, err := client.Upload(t.Context(), emptied+"/f", iotest.HalfReader(bytes.NewReader(big))); err == nil {
		t.Error("an empty file counted")
	}

	dir := t.TempDir()
	for _, url := range []string{webtest.Start(t, webtest.Folder(dir)).URL + "/f", startFTP(t, nil, ftptest.Config{Root: dir}).URL + "f"} {
		root, _, rewrite := rewritable(t)
		source, err := os.Open(filepath.Join(root, "f"))
		must(t, err)
		once := sync.OnceFunc(rewrite)
		_, err = client.Upload(t.Context(), url, source, fetch.WithProgress(func(fetch.Progress) { once() }))
		wantError(t, errors.Join(err, source.Close()), fetch.ErrChanged)
	}
	testfile.Tree{}.Check(t, dir)
}

// faulty answers Open and List as its fields say.
type faulty struct {
	schemes.HandlerFunc
	listing *schemes.Listing
}

func (f faulty) List(context.Context, *schemes.Request) (*schemes.Listing, error) {
	return f.listing, nil
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestAHandlersMistakeIsAnError(t *testing.T) {
	answer := func(resp *schemes.Response, err error) faulty {
		return faulty{HandlerFunc: func(context.Context, *schemes.Request) (*schemes.Response, error) { return resp, err }}
	}
	reading := func(read readerFunc) faulty {
		return answer(&schemes.Response{Info: schemes.Info{Size: 5}, Body: io.NopCloser(read)}, nil)
	}
	for want, handler := range map[string]faulty{
		"neither a Response":  answer(nil, nil),
		"no Body":             answer(&schemes.Response{}, nil),
		"negative Offset":     answer(&schemes.Response{Body: http.NoBody, Offset: -1}, nil),
		"no Location":         answer(nil, &schemes.RedirectError{}),
		"no Err":              answer(nil, &schemes.TransientError{}),
		"panicked":            {},
		"panicked: in a read": reading(func([]byte) (int, error) { panic("in a read") }),
		"panicked: runtime error": answer(&schemes.Response{Info: schemes.Info{Size: 5}, Body: struct {
			io.ReadCloser
			io.WriterTo
		}{}}, nil),
		"miscounts":         reading(func(p []byte) (int, error) { return len(p) + 1, nil }),
		"neither bytes":     reading(func([]byte) (int, error) { return 0, nil }),
		"neither a Listing": {},
		"with no URL":       {listing: &schemes.Listing{Entries: []schemes.Info{{Name: "a"}}}},
	} {
		registry := new(fetch.Registry)
		must(t, registry.Register("store", func(*schemes.Env) (schemes.Handler, error) { return handler, nil }))
		client := newClient(t, fetch.Config{Registry: registry})
		_, fileErr := tally(client.DownloadAll(t.Context(), jobs("store://b/k"), fetch.WithDir(t.TempDir())))
		_, treeErr := tally(client.Mirror(t.Context(), "store://b/", t.TempDir()))
		if got := fmt.Sprint(fileErr, treeErr); !strings.Contains(got, want) || strings.Count(got, "the store handler") != 2 {
			t.Errorf("got %s; want %s", got, want)
		}
	}
}

func TestAnEchoedTokenIsShownNowhere(t *testing.T) {
	const token = "s3cr3t+t0ken"
	echo := func(r *http.Request) string {
		user, password, _ := r.BasicAuth()
		return user + password + r.Header.Get("Authorization") + r.Header.Get("X-Key") + r.URL.Query().Get("sig") + r.Header.Get("Cookie")
	}
	for _, handler := range []http.HandlerFunc{
		func(w http.ResponseWriter, r *http.Request) {
			labelled("text/html", "<title>"+echo(r), "Server", echo(r))(w, r)
		},
		func(w http.ResponseWriter, r *http.Request) { redirectTo("http://h:"+echo(r))(w, r) },
		func(w http.ResponseWriter, r *http.Request) { reply(401, nil, "WWW-Authenticate", echo(r))(w, r) },
	} {
		url := webtest.Start(t, handler).URL + "/a.zip"
		var log strings.Builder
		logger := slog.New(slog.NewJSONHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
		for url, option := range map[string]fetch.Option{
			url + "?1": fetch.WithHeader("Authorization", "Bearer "+token), url + "?2": fetch.WithHeader("X-Key", token),
			url + "?3": fetch.WithHeader("Cookie", "id="+token), url + "?4": fetch.WithCredential("u", token),
			url + "?sig=" + uri.Escape(token): fetch.WithFsync(), strings.Replace(url, "//", "//"+token+"@", 1): fetch.WithFsync(),
		} {
			_, err := readAll(t.Context(), newClient(t, fetch.Config{Logger: logger}), url, option, fetch.WithCompression())
			status, _ := errors.AsType[*schemes.StatusError](err)
			parsed, _ := uri.Parse(url)
			logger.InfoContext(t.Context(), "failed", "url", *parsed, "error", err, "cause", errors.Unwrap(err), "status", status.Error())
		}
		if strings.Contains(log.String(), "s3cr3t") {
			t.Errorf("got %s", log.String())
		}
	}
}

func TestADeadlineKeepsTheCauseOfTheWait(t *testing.T) {
	for _, status := range []int{429, 500} {
		ctx := &expiring{Context: t.Context(), done: make(chan struct{})}
		log := &cancelOn{message: "retrying", cancel: func() { close(ctx.done) }}
		url := webtest.Start(t, reply(status, nil, "Retry-After", "120")).URL
		_, err := readAll(ctx, newClient(t, fetch.Config{Logger: slog.New(slog.NewTextHandler(log, nil))}), url)
		if refusal, ok := errors.AsType[*schemes.StatusError](err); !ok || refusal.Code != status || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	}
}

// expiring reaches its deadline when done is closed.
type expiring struct {
	context.Context
	done chan struct{}
}

func (e *expiring) Done() <-chan struct{} { return e.done }

func (e *expiring) Err() error {
	select {
	case <-e.done:
		return context.DeadlineExceeded
	default:
		return nil
	}
}

func TestUnreadBodiesHoldUpNoOther(t *testing.T) {
	// Each is as long as a stream's window, so its handler returns once the client holds all of it.
	sent := make(chan struct{}, 10)
	url := webtest.StartTLS(t, func(w http.ResponseWriter, r *http.Request) {
		webtest.Content(big, `"v1"`)(w, r)
		sent <- struct{}{}
	}).URL
	client := newClient(t, fetch.Config{Attempts: 1})
	for range 3 {
		unread, err := client.Open(t.Context(), url)
		must(t, err)
		defer unread.Close()
		select {
		case <-sent:
		case <-time.After(30 * time.Second):
			t.Fatal("the earlier bodies left no room")
		}
	}
	wantContent(t, client, url, big)
}

func TestReaderAtReadsAheadOfLargeReadsToo(t *testing.T) {
	server := webtest.Start(t, webtest.Content(big, `"v1"`))
	r, err := newClient(t, fetch.Config{}).OpenReaderAt(t.Context(), server.URL)
	must(t, err)
	defer r.Close()
	var got bytes.Buffer
	_, err = io.CopyBuffer(struct{ io.Writer }{&got}, io.NewSectionReader(r, 0, r.Size()), make([]byte, 32<<10))
	if requests := len(server.Requests("")); err != nil || !bytes.Equal(got.Bytes(), big) || requests > 12 {
		t.Errorf("got %v, after %d requests", err, requests)
	}
}
