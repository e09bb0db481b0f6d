package fetch_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/archive"
	"github.com/fetch/fetch/internal/testkit/webtest"
	"github.com/fetch/fetch/schemes/file"
)

func errorOf[T any](_ T, err error) error { return err }

// callsAt returns each kind of call, for a folder whose file is f.
func callsAt(t *testing.T, c *fetch.Client, folder string) map[string]func(context.Context) error {
	url := folder + "f"
	jobs := slices.Values([]fetch.Job{{URL: url}})
	return map[string]func(context.Context) error{
		"Open":         func(ctx context.Context) error { return errorOf(c.Open(ctx, url)) },
		"OpenReaderAt": func(ctx context.Context) error { return errorOf(c.OpenReaderAt(ctx, url)) },
		"Stat":         func(ctx context.Context) error { return errorOf(c.Stat(ctx, url)) },
		"FetchSums":    func(ctx context.Context) error { return errorOf(c.FetchSums(ctx, url)) },
		"DiskUsage":    func(ctx context.Context) error { return errorOf(c.DiskUsage(ctx, folder)) },
		"Concat":       func(ctx context.Context) error { return errorOf(c.Concat(ctx, folder+"*", io.Discard)) },
		"Download":     func(ctx context.Context) error { return errorOf(c.Download(ctx, url, t.TempDir()+"/f")) },
		"Upload":       func(ctx context.Context) error { return errorOf(c.Upload(ctx, url, strings.NewReader("x"))) },
		"Copy":         func(ctx context.Context) error { return errorOf(c.Copy(ctx, url, url+"2")) },
		"Remove":       func(ctx context.Context) error { return c.Remove(ctx, url) },
		"Rename":       func(ctx context.Context) error { return c.Rename(ctx, url, url+"2") },
		"DownloadAll": func(ctx context.Context) error {
			return firstError(c.DownloadAll(ctx, jobs, fetch.WithDir(t.TempDir())))
		},
		"Lock":      func(ctx context.Context) error { return firstError(c.Lock(ctx, t.TempDir()+"/lock", jobs)) },
		"Sync":      func(ctx context.Context) error { return firstError(c.Sync(ctx, folder, t.TempDir())) },
		"Move":      func(ctx context.Context) error { return firstError(c.Move(ctx, []string{url}, url+"2")) },
		"RemoveAll": func(ctx context.Context) error { return firstError(c.RemoveAll(ctx, []string{url})) },
		"Extract": func(ctx context.Context) error {
			return errorOf(archive.Unpacker{Client: c}.Extract(ctx, url, t.TempDir()))
		},
		"List": func(ctx context.Context) (err error) {
			for _, err = range c.List(ctx, folder) {
				break
			}
			return err
		},
		"FS": func(ctx context.Context) error {
			fsys, _ := c.FS(ctx, folder)
			return errorOf(fs.ReadFile(fsys, "f"))
		},
		"Create": func(ctx context.Context) error {
			w, err := c.Create(ctx, url)
			if err != nil {
				return err
			}
			return errorOf(w.Commit())
		},
	}
}

// The cause is what an errgroup gives: the failure of another call, which says nothing of this one's file.
func TestTheCauseOfACancellationSurvives(t *testing.T) {
	cause := &fs.PathError{Op: "open", Path: "another", Err: fs.ErrNotExist}
	client := webClient(t, fetch.Config{CacheDir: t.TempDir()})
	for name := range callsAt(t, client, "") {
		for _, isEarly := range []bool{true, false} {
			ctx, cancel := context.WithCancelCause(t.Context())
			server := webtest.Start(t, func(http.ResponseWriter, *http.Request) {
				cancel(cause)
				panic(http.ErrAbortHandler)
			})
			if isEarly {
				cancel(cause)
			}
			err := callsAt(t, client, server.URL+"/d/")[name](ctx)
			_, isRetryable := fetch.Retryable(err)
			if !errors.Is(err, cause) || !errors.Is(err, context.Canceled) || errors.Is(err, fs.ErrNotExist) || isRetryable {
				t.Errorf("%s, cancelled beforehand %t: got %v", name, isEarly, err)
			}
		}
	}
}

func TestTheCauseOfADeadlineReachesARead(t *testing.T) {
	server := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	cause := errors.New("the tenant's time is up")
	ctx, cancel := context.WithTimeoutCause(t.Context(), 100*time.Millisecond, cause)
	defer cancel()
	r, err := webClient(t, fetch.Config{}).Open(ctx, server.URL, fetch.WithAcceptHTML())
	if err == nil {
		defer r.Close()
		_, err = io.ReadAll(r)
	}
	if !errors.Is(err, cause) || !errors.Is(err, context.DeadlineExceeded) || !strings.HasSuffix(err.Error(), "deadline exceeded: "+cause.Error()) {
		t.Errorf("got %v", err)
	}
}

func TestTheErrorOfACallersReaderIsNotTheServers(t *testing.T) {
	client := webClient(t, fetch.Config{Attempts: 1})
	local, _ := file.URL(t.TempDir())
	for _, failure := range []error{io.ErrUnexpectedEOF, &net.OpError{Op: "read", Err: net.ErrClosed}} {
		for _, folder := range []string{local.String(), webtest.Start(t, webtest.Folder(t.TempDir())).URL} {
			_, err := client.Upload(t.Context(), folder+"/f", iotest.ErrReader(failure))
			if _, isRetryable := fetch.Retryable(err); !errors.Is(err, failure) || isRetryable || errors.Is(err, fetch.ErrNetwork) {
				t.Errorf("%v: retryable %t", err, isRetryable)
			}
		}
	}
	// A resource that is the source has lost a server indeed.
	cut := webtest.Start(t, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "10") })
	source, err := client.Open(t.Context(), cut.URL, fetch.WithAcceptHTML())
	if err != nil {
		t.Fatal(err)
	}
	defer source.Close()
	_, err = client.Upload(t.Context(), local.String()+"/f", source)
	if _, isRetryable := fetch.Retryable(err); !isRetryable {
		t.Errorf("got %v", err)
	}
}
