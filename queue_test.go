package fetch_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// crowd is a handler whose every exchange takes a second. It notes how many were ever open at once.
type crowd struct {
	// mu guards the rest.
	mu         sync.Mutex
	open, most int
}

func (c *crowd) enter(n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open += n
	c.most = max(c.most, c.open)
}

type leaving struct {
	io.Reader
	crowd *crowd
}

func (l leaving) Close() error {
	l.crowd.enter(-1)
	return nil
}

func (c *crowd) Open(context.Context, *schemes.Request) (*schemes.Response, error) {
	c.enter(1)
	time.Sleep(time.Second)
	// So long a body is followed by a second look, which must not wait for the first.
	const size = 300 << 10
	return &schemes.Response{Info: schemes.Info{Size: size, Version: "1"}, Body: leaving{strings.NewReader(strings.Repeat("x", size)), c}}, nil
}

func (c *crowd) Upload(_ context.Context, req *schemes.UploadRequest) error {
	c.enter(1)
	defer c.enter(-1)
	time.Sleep(time.Second)
	_, err := io.Copy(io.Discard, req.Body)
	return err
}

func TestQueuedCallsKeepToTheHostsBudget(t *testing.T) {
	const url, calls = "crowd://host/a", 40
	type call func(t *testing.T, client *fetch.Client, options ...fetch.Option) error
	open := func(t *testing.T, client *fetch.Client, options ...fetch.Option) error {
		_, err := readWhole(t, client, url, options...)
		return err
	}
	upload := func(t *testing.T, client *fetch.Client, options ...fetch.Option) error {
		_, err := client.Upload(t.Context(), url, strings.NewReader("a"), options...)
		return err
	}
	copyFrom := func(source string) call {
		return func(t *testing.T, client *fetch.Client, options ...fetch.Option) error {
			_, err := client.Copy(t.Context(), source, url, options...)
			return err
		}
	}
	var copies atomic.Int32
	copyBothWays := func(t *testing.T, client *fetch.Client, options ...fetch.Option) error {
		urls, n := []string{url, "crowd://other/a"}, copies.Add(1)
		_, err := client.Copy(t.Context(), urls[n%2], urls[(n+1)%2], options...)
		return err
	}
	queue := []fetch.Option{fetch.WithQueue()}
	for name, c := range map[string]struct {
		call    call
		options []fetch.Option
		want    int
	}{
		"Open, as it is":  {open, nil, calls},
		"Open":            {open, queue, 2},
		"Upload":          {upload, queue, 2},
		"Copy from here":  {copyFrom("data:,a"), queue, 2},
		"Copy within one": {copyFrom("crowd://host/b"), queue, 4},
		"Copy both ways":  {copyBothWays, queue, 4},
	} {
		synctest.Test(t, func(t *testing.T) {
			handler, registry := new(crowd), fetch.NewRegistry()
			if err := registry.Register("crowd", func(*schemes.Env) (schemes.Handler, error) { return handler, nil }); err != nil {
				t.Fatal(err)
			}
			client := webClient(t, fetch.Config{Registry: registry, Connections: 2})
			var all sync.WaitGroup
			for range calls {
				all.Go(func() {
					if err := c.call(t, client, c.options...); err != nil {
						t.Error(err)
					}
				})
			}
			all.Wait()
			if handler.most != c.want {
				t.Errorf("%s: %d at once", name, handler.most)
			}
		})
	}
}

func TestTheAuthorizerOfAQueuedCopyMayCallTheHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		registry := fetch.NewRegistry()
		if err := registry.Register("crowd", func(*schemes.Env) (schemes.Handler, error) { return new(crowd), nil }); err != nil {
			t.Fatal(err)
		}
		client := webClient(t, fetch.Config{Registry: registry, Connections: 1})
		asking := fetch.WithAuthorizer("", func(ctx context.Context, _ *uri.URL, _ error) (http.Header, error) {
			_, err := client.Stat(ctx, "crowd://host/token")
			return nil, err
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		if _, err := client.Copy(ctx, "crowd://host/a", "crowd://host/b", fetch.WithQueue(), asking); err != nil {
			t.Error(err)
		}
	})
}
