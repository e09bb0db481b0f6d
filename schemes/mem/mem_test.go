package mem_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/schemes/mem"
	"github.com/fetch/fetch/schemes/schemetest"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	store := mem.WithPageSize(2)
	schemetest.Suite{
		Scheme: "mem", Factory: store.New, ListsBuckets: true,
		Serve: func(t *testing.T, dir string) string {
			load(t, store, testfile.Read(t, dir))
			return "mem://data/"
		},
		Stored: func(t *testing.T, name string) []byte { return []byte(textsOf(t, store)[name]) },
	}.Run(t)
}

func TestBucketsAreSeparateAndListedWhileTheyHoldSomething(t *testing.T) {
	store := mem.WithPageSize(2)
	writer, reader := newClient(t, store.New, fetch.Config{}), newClient(t, store.New, fetch.Config{})
	for _, bucket := range []string{"b", "a-1", "gone", "a", "c"} {
		for _, key := range []string{"/k", "/l"} {
			_, err := writer.Upload(t.Context(), "s3://"+bucket+key, strings.NewReader(bucket))
			must(t, err)
		}
	}
	for result := range writer.Move(t.Context(), []string{"s3://gone/k", "s3://gone/l"}, "s3://c/moved/") {
		must(t, result.Err)
	}
	wantContent(t, reader, "s3://a/k", "a")
	wantContent(t, reader, "s3://c/moved/k", "gone")
	for url, want := range map[string][]string{"s3://": {"a", "a-1", "b", "c"}, "s3://a/": {"k", "l"}, "s3://gone/": nil} {
		var got []string
		for entry, err := range reader.List(t.Context(), url) {
			must(t, err)
			got = append(got, entry.Name)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s lists %q; want %q", url, got, want)
		}
	}
}

func TestRefusedWriteChangesNothing(t *testing.T) {
	ctx := t.Context()
	// Each gets the description of an earlier "a", which had the same bytes.
	for name, c := range map[string]struct {
		write func(h handler, earlier schemes.Info) error
		// want is nil for an error of no kind.
		want error
	}{
		"upload if absent": {func(h handler, _ schemes.Info) error {
			req := uploadOf("a", "new")
			req.IfAbsent = true
			return h.Upload(ctx, req)
		}, fs.ErrExist},
		"upload if unchanged": {func(h handler, earlier schemes.Info) error {
			req := uploadOf("a", "new")
			req.IfUnchanged = &earlier
			return h.Upload(ctx, req)
		}, schemes.ErrChanged},
		"upload with If-Match": {func(h handler, earlier schemes.Info) error {
			req := uploadOf("a", "new")
			req.Header = http.Header{"If-Match": earlier.Header["Etag"]}
			return h.Upload(ctx, req)
		}, nil},
		"upload of a body that fails": {func(h handler, _ schemes.Info) error {
			req := uploadOf("a", "new")
			req.Body = io.MultiReader(req.Body, iotest.ErrReader(io.ErrClosedPipe))
			return h.Upload(ctx, req)
		}, io.ErrClosedPipe},
		"upload of a short body": {func(h handler, _ schemes.Info) error {
			req := uploadOf("a", "new")
			req.Size++
			return h.Upload(ctx, req)
		}, nil},
		"upload that is cancelled at its end": {func(h handler, _ schemes.Info) error {
			ctx, cancel := context.WithCancel(ctx)
			req := uploadOf("a", "new")
			req.Body = io.MultiReader(req.Body, onRead(cancel))
			return h.Upload(ctx, req)
		}, context.Canceled},
		"upload to a long key": {func(h handler, _ schemes.Info) error {
			return h.Upload(ctx, uploadOf(strings.Repeat("k", 1025), "new"))
		}, nil},
		"copy of a changed source": {func(h handler, earlier schemes.Info) error {
			_, err := h.Copy(ctx, &schemes.CopyRequest{UploadRequest: schemes.UploadRequest{Request: *at("b"), Source: earlier}, From: at("a").URL})
			return err
		}, schemes.ErrChanged},
		"copy if absent": {func(h handler, _ schemes.Info) error {
			now, _ := h.Stat(ctx, at("a"))
			_, err := h.Copy(ctx, &schemes.CopyRequest{UploadRequest: schemes.UploadRequest{Request: *at("b"), Source: now, IfAbsent: true}, From: at("a").URL})
			return err
		}, fs.ErrExist},
		"remove if unchanged": {func(h handler, earlier schemes.Info) error {
			return h.Remove(ctx, &schemes.Request{URL: at("a").URL, IfUnchanged: &earlier})
		}, schemes.ErrChanged},
		"remove in a batch if unchanged": {func(h handler, earlier schemes.Info) error {
			errs, _ := h.RemoveBatch(ctx, at(""), []schemes.Removal{{URL: at("a").URL, IfUnchanged: &earlier}})
			return errors.Join(errs...)
		}, schemes.ErrChanged},
		"rename if unchanged": {func(h handler, earlier schemes.Info) error {
			return h.Rename(ctx, &schemes.Request{URL: at("a").URL, IfUnchanged: &earlier}, at("c").URL)
		}, schemes.ErrChanged},
		"rename with no replacing": {func(h handler, _ schemes.Info) error {
			return h.Rename(ctx, &schemes.Request{URL: at("a").URL, NoReplace: true}, at("b").URL)
		}, fs.ErrExist},
	} {
		t.Run(name, func(t *testing.T) {
			store, texts := new(mem.Store), map[string]string{"a": "one", "b": "two"}
			h := handlerOf(t, store)
			load(t, store, texts)
			earlier, err := h.Stat(ctx, at("a"))
			must(t, err)
			load(t, store, texts)
			if err := c.write(h, earlier); err == nil || c.want != nil && !errors.Is(err, c.want) {
				t.Errorf("got %v; want a failure of the kind %v", err, c.want)
			}
			if got := textsOf(t, store); !maps.Equal(got, texts) {
				t.Errorf("the store holds %q", got)
			}
		})
	}
}

// onRead is an empty body that calls itself when it is read.
type onRead func()

func (f onRead) Read([]byte) (int, error) {
	f()
	return 0, io.EOF
}

func TestOneOfManyConditionalUploadsWins(t *testing.T) {
	const writers = 8
	h := handlerOf(t, new(mem.Store))
	for _, condition := range []string{"IfAbsent", "IfUnchanged", "If-Match"} {
		before, _ := h.Stat(t.Context(), at("a")) // it is missing at first
		var reading, writing sync.WaitGroup
		var wins atomic.Int32
		reading.Add(writers)
		for range writers {
			req := uploadOf("a", "")
			req.Body = onRead(func() { reading.Done(); reading.Wait() }) // all begin before any ends
			switch condition {
			case "IfAbsent":
				req.IfAbsent = true
			case "IfUnchanged":
				req.IfUnchanged = &before
			default:
				req.Header = http.Header{"If-Match": before.Header["Etag"]}
			}
			writing.Go(func() {
				if h.Upload(t.Context(), req) == nil {
					wins.Add(1)
				}
			})
		}
		if writing.Wait(); wins.Load() != 1 {
			t.Errorf("%s: %d uploads succeeded", condition, wins.Load())
		}
	}
}

func TestOpenReaderKeepsItsVersion(t *testing.T) {
	store, old := new(mem.Store), strings.Repeat("old", 1<<20)
	client := newClient(t, store.New, fetch.Config{})
	load(t, store, map[string]string{"a": old})
	r, err := client.Open(t.Context(), "s3://data/a")
	must(t, err)
	defer r.Close()
	load(t, store, map[string]string{"a": strings.Repeat("new", 1<<20)})
	must(t, client.Remove(t.Context(), "s3://data/a"))
	if got, err := io.ReadAll(r); string(got) != old || err != nil {
		t.Errorf("got %.9q, %v", got, err)
	}
}

func TestCallerCannotChangeAStoredObject(t *testing.T) {
	h, req := handlerOf(t, new(mem.Store)), uploadOf("a", "")
	req.Header = http.Header{"X-Amz-Meta-Owner": {"ann"}}
	must(t, h.Upload(t.Context(), req))
	req.Header["X-Amz-Meta-Owner"][0] = "changed in the request"
	for range 2 {
		info, err := h.Stat(t.Context(), at("a"))
		if err != nil || info.Metadata["owner"] != "ann" {
			t.Fatalf("got %q, %v", info.Metadata, err)
		}
		info.Metadata["owner"], info.Header["X-Amz-Meta-Owner"][0] = "changed", "changed"
	}
}

// Tests often make a store each, and leave the client's cache where it is.
func TestTwoStoresGiveOtherBytesOtherVersions(t *testing.T) {
	versions := map[string]bool{}
	for _, text := range []string{"one", "two"} {
		store := new(mem.Store)
		load(t, store, map[string]string{"a": text})
		info, err := handlerOf(t, store).Stat(t.Context(), at("a"))
		must(t, err)
		versions[info.Version] = true
	}
	if len(versions) != 2 {
		t.Errorf("got the versions %v", versions)
	}
}

// Work that grew with the number of keys in each of these calls would take many minutes.
func TestManyKeys(t *testing.T) {
	t.Parallel()
	const keys = 100_000
	h, ctx := handlerOf(t, new(mem.Store)), t.Context()
	keyOf := func(i int) string { return fmt.Sprintf("d/%06d", i) }
	for i := range keys {
		must(t, h.Upload(ctx, uploadOf(keyOf(i), "")))
		// A client lists a name that is no key, to learn whether it is a folder.
		if page, err := h.List(ctx, at(keyOf(i+1))); err != nil || len(page.Entries) != 0 {
			t.Fatalf("a missing key lists %v, %v", page, err)
		}
		if page, err := h.List(ctx, at("")); err != nil || len(page.Entries) != 1 {
			t.Fatalf("the root lists %v, %v", page, err)
		}
	}
	listed := 0
	for req := at("d/"); listed < keys; {
		page, err := h.List(ctx, req)
		if err != nil || len(page.Entries) != 1000 {
			t.Fatalf("after %d keys, a page has %d: %v", listed, len(page.Entries), err)
		}
		for _, entry := range page.Entries {
			if "d/"+entry.Name != keyOf(listed) {
				t.Fatalf("entry %d is %s", listed, entry.Name)
			}
			must(t, h.Remove(ctx, &schemes.Request{URL: entry.URL})) // the cursor must outlast its key
			listed++
		}
		req.Cursor = page.Next
	}
}
