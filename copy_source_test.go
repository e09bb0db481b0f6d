package fetch_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/bucket"
	"github.com/fetch/fetch/internal/testkit/webtest"
	"github.com/fetch/fetch/schemes"
)

func TestCopyToAWebServerKeepsTheType(t *testing.T) {
	got := make(chan string, 1)
	server := webtest.Start(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if r.Method == http.MethodPut {
			got <- strings.Join(r.Header["Content-Type"], ",")
		}
	})
	store := new(bucket.Bucket)
	client := clientOfHandler(t, store, fetch.Config{})
	for _, c := range []struct {
		source, query, want string
		options             []fetch.Option
	}{
		{source: "image/png", want: "image/png"},
		{source: "text/csv; charset=utf-8", want: "text/csv; charset=utf-8"},
		{source: "image/png", want: "a/b", options: []fetch.Option{fetch.WithHeader("content-type", "a/b")}},
		{source: "image/png", query: "?AWSAccessKeyId=k&Expires=1&Signature=s"},
		{source: "image/png", query: "?X-Amz-Expires=1&X-Amz-Signature=s", want: "image/png"},
		{source: "text/plain; x=\"\x00\"", want: "text/plain"},
		{source: "image/png\r\nX-Other: 1"},
		{source: "a/" + strings.Repeat("b", 2000)},
		{source: "png"},
		{},
	} {
		store.Put("f", bucket.Object{Data: []byte("bytes"), MediaType: c.source})
		if _, err := client.Copy(t.Context(), "store://x/f", server.URL+"/f"+c.query, c.options...); err != nil {
			t.Fatalf("%.40q: %v", c.source, err)
		}
		if sent := <-got; sent != c.want {
			t.Errorf("%.40q: sent %q; want %q", c.source, sent, c.want)
		}
	}
}

// sourceWatcher notes the source of each upload, and may then fail it.
type sourceWatcher struct {
	bucket.Bucket
	last  schemes.Info
	after func() error
}

func (w *sourceWatcher) Upload(ctx context.Context, req *schemes.UploadRequest) error {
	w.last = req.Source
	err := w.Bucket.Upload(ctx, req)
	if after := w.after; after != nil {
		w.after = nil
		return after()
	}
	return err
}

func TestCopyDescribesTheBytesThatItSends(t *testing.T) {
	store := new(sourceWatcher)
	store.Put("f", bucket.Object{Data: []byte("12345"), MediaType: "image/png"})
	client := clientOfHandler(t, store, fetch.Config{})
	check := func(what string, size int64, whole bool, options ...fetch.Option) {
		t.Helper()
		_, err := client.Copy(t.Context(), "store://x/f", "store://x/copy", options...)
		copied, _ := store.Get("copy")
		rightDigest := whole && store.last.Digest == copied.Digest || !whole && store.last.Digest == ""
		if err != nil || store.last.Size != size || !rightDigest || copied.MediaType != "image/png" {
			t.Errorf("%s: got %+v, %v", what, store.last, err)
		}
	}
	check("the whole", 5, true)
	check("a range", 2, false, fetch.WithRange(1, 2))
	check("the rest", 4, false, fetch.WithRange(1, 0))
	store.after = func() error {
		store.Put("f", bucket.Object{Data: []byte("abcde"), MediaType: "image/png"})
		return &schemes.TransientError{Err: errors.New("cut")}
	}
	check("a source that changed between attempts", 5, true)

	_, err := client.Upload(t.Context(), "store://x/copy", strings.NewReader("x"))
	if err != nil || store.last.URL != nil || store.last.Size != 0 {
		t.Errorf("Upload gave %+v, %v", store.last, err)
	}
}
