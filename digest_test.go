package fetch_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/bucket"
	"github.com/fetch/fetch/internal/testkit/scripted"
	"github.com/fetch/fetch/internal/testkit/testenv"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
	"github.com/fetch/fetch/schemes"
)

// Both are large enough to be split.
var (
	original = testfile.Random(1, testenv.Scale(2<<20, 5<<20))
	revised  = testfile.Random(2, len(original))
)

func sha256Of(content []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(content)) }

// clientOfStore returns a client that gives store URLs to handler.
func clientOfStore(t *testing.T, handler schemes.Handler) *fetch.Client {
	t.Helper()
	return clientOfHandler(t, handler, fetch.Config{})
}

func readWhole(t *testing.T, client *fetch.Client, url string, options ...fetch.Option) ([]byte, error) {
	r, err := client.Open(t.Context(), url, options...)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

// saveWhole returns what is at path afterwards.
func saveWhole(t *testing.T, client *fetch.Client, path string, options ...fetch.Option) ([]byte, error) {
	_, err := client.Download(t.Context(), "store://b/f", path, options...)
	saved, _ := os.ReadFile(path)
	return saved, err
}

func callersChecksum(t *testing.T, content []byte) fetch.Option {
	sum, err := fetch.ParseChecksum(sha256Of(content))
	if err != nil {
		t.Fatal(err)
	}
	return fetch.WithChecksum(sum)
}

// digested adds a digest to a reply, which may be empty.
func digested(digest string, reply scripted.Reply) scripted.Reply {
	return func(ctx context.Context, req *schemes.Request) (*schemes.Response, error) {
		resp, err := reply(ctx, req)
		if err == nil {
			resp.Info.Digest = digest
		}
		return resp, err
	}
}

// likeS3 gives the digest with a whole object only.
func likeS3(digest string, reply scripted.Reply) scripted.Reply {
	return func(ctx context.Context, req *schemes.Request) (*schemes.Response, error) {
		if req.Offset > 0 || req.Length > 0 {
			return reply(ctx, req)
		}
		return digested(digest, reply)(ctx, req)
	}
}

func versioned(version string, content []byte) scripted.Reply {
	return scripted.File{Content: content, Version: version}.Serve
}

// servedWith is the reply of a store on the web, with the right digest.
func servedWith(header http.Header, content []byte) scripted.Reply {
	return func(context.Context, *schemes.Request) (*schemes.Response, error) {
		info := schemes.Info{Size: int64(len(content)), Digest: sha256Of(content), Header: header}
		return &schemes.Response{Info: info, Body: io.NopCloser(bytes.NewReader(content))}, nil
	}
}

// wholeReads are the ways to read all of store://b/f. Each returns what it delivered.
var wholeReads = map[string]func(*testing.T, *fetch.Client, ...fetch.Option) ([]byte, error){
	"Read": func(t *testing.T, client *fetch.Client, options ...fetch.Option) ([]byte, error) {
		return readWhole(t, client, "store://b/f", options...)
	},
	"WriteTo": func(t *testing.T, client *fetch.Client, options ...fetch.Option) ([]byte, error) {
		r, err := client.Open(t.Context(), "store://b/f", options...)
		if err != nil {
			return nil, err
		}
		defer r.Close()
		var got bytes.Buffer
		_, err = r.WriteTo(&got)
		return got.Bytes(), err
	},
	"Download": func(t *testing.T, client *fetch.Client, options ...fetch.Option) ([]byte, error) {
		return saveWhole(t, client, filepath.Join(t.TempDir(), "f"), options...)
	},
	"Mirror": func(t *testing.T, client *fetch.Client, options ...fetch.Option) (_ []byte, err error) {
		dir := t.TempDir()
		for result := range client.Mirror(t.Context(), "store://b/", dir, options...) {
			err = errors.Join(err, result.Err)
		}
		return []byte(testfile.Read(t, dir)["f"]), err
	},
	"Copy": func(t *testing.T, client *fetch.Client, options ...fetch.Option) ([]byte, error) {
		_, err := client.Copy(t.Context(), "store://b/f", "store://b/copy", options...)
		copied, _ := readWhole(t, client, "store://b/copy")
		return copied, err
	},
	"FS": func(t *testing.T, client *fetch.Client, options ...fetch.Option) ([]byte, error) {
		fsys, err := client.FS(t.Context(), "store://b/", options...)
		if err != nil {
			return nil, err
		}
		return fs.ReadFile(fsys, "f")
	},
}

func TestEveryWholeReadIsVerifiedByTheDigest(t *testing.T) {
	for name, read := range wholeReads {
		for _, segments := range []int{1, 4} {
			t.Run(fmt.Sprint(name, " in ", segments), func(t *testing.T) {
				var store bucket.Bucket
				client := clientOfStore(t, &store)
				store.Put("f", bucket.Object{Data: revised, Digest: sha256Of(original)})
				got, err := read(t, client, fetch.WithSegments(segments))
				if !errors.Is(err, fetch.ErrChecksum) || !strings.Contains(err.Error(), "the server's own digest") || len(got) == len(revised) {
					t.Errorf("damaged: got %d bytes, %v", len(got), err)
				}
				store.Put("f", bucket.Object{Data: original})
				got, err = read(t, client, fetch.WithSegments(segments))
				if err != nil || !bytes.Equal(got, original) {
					t.Errorf("sound: got %d bytes, %v", len(got), err)
				}
			})
		}
	}
}

func TestADigestAcrossResponses(t *testing.T) {
	right, other := sha256Of(original), sha256Of(revised)
	v1, damaged := versioned("1", original), versioned("1", revised)
	cut := func(reply scripted.Reply) scripted.Reply { return scripted.Cut(1000, reply) }
	nameless := digested(right, scripted.File{Content: original}.Serve)
	for name, c := range map[string]struct {
		script           []scripted.Reply
		readErr, saveErr error
		saved            []byte
	}{
		"missing on ranges":       {[]scripted.Reply{cut(likeS3(right, v1)), likeS3(right, v1)}, nil, nil, original},
		"and the rest is damaged": {[]scripted.Reply{cut(likeS3(right, v1)), likeS3(right, damaged)}, fetch.ErrChecksum, fetch.ErrChecksum, nil},
		"damaged only once":       {[]scripted.Reply{cut(likeS3(right, v1)), damaged, likeS3(right, v1)}, fetch.ErrChecksum, nil, original},
		"in another algorithm":    {[]scripted.Reply{cut(digested(right, v1)), digested(fmt.Sprintf("md5:%x", md5.Sum(original)), v1)}, nil, nil, original},
		"in another case":         {[]scripted.Reply{cut(digested(right, v1)), digested(strings.ToUpper(right), v1)}, nil, nil, original},
		"changed, by itself":      {[]scripted.Reply{cut(digested(right, v1)), digested(other, damaged)}, fetch.ErrChanged, nil, revised},
		"changed, and then wrong": {[]scripted.Reply{cut(digested(right, v1)), digested(other, versioned("2", original))}, fetch.ErrChanged, fetch.ErrChecksum, nil},
		"rewritten in mid-read":   {[]scripted.Reply{digested(right, damaged), digested(other, versioned("2", revised))}, fetch.ErrChanged, nil, revised},
		"joins no unproven parts": {[]scripted.Reply{cut(nameless), nameless}, fetch.ErrChanged, nil, original},
		"unknown":                 {[]scripted.Reply{cut(digested("blake3:00", v1)), digested("blake3:01", v1)}, nil, nil, original},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := readWhole(t, clientOfStore(t, scripted.New(c.script...)), "store://b/f")
			if !errors.Is(err, c.readErr) || err == nil && !bytes.Equal(got, original) {
				t.Errorf("Open: got %d bytes, %v; want %v", len(got), err, c.readErr)
			}
			got, err = saveWhole(t, clientOfStore(t, scripted.New(c.script...)), filepath.Join(t.TempDir(), "f"), fetch.WithSegments(1))
			if !errors.Is(err, c.saveErr) || !bytes.Equal(got, c.saved) {
				t.Errorf("Download: got %d bytes, %v; want %v", len(got), err, c.saveErr)
			}
		})
	}
}

func TestALaterRunIsVerifiedByTheDigest(t *testing.T) {
	right, v1 := sha256Of(original), versioned("1", original)
	for name, c := range map[string]struct {
		earlier, later scripted.Reply
		damagePart     bool
		status         fetch.Status
		saved          []byte
	}{
		"a sound part":              {likeS3(right, v1), likeS3(right, v1), false, fetch.Resumed, original},
		"a damaged part":            {likeS3(right, v1), likeS3(right, v1), true, fetch.Saved, original},
		"so, with no digest before": {v1, digested(right, v1), true, fetch.Saved, original},
		"a damaged rest":            {likeS3(right, v1), likeS3(right, versioned("1", revised)), false, fetch.Failed, nil},
		"a new version":             {likeS3(right, v1), likeS3(sha256Of(revised), versioned("2", revised)), false, fetch.Saved, revised},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "f")
			_, err := saveWhole(t, clientOfStore(t, scripted.End(1000, fs.ErrPermission, c.earlier)), path, fetch.WithSegments(1))
			part, partErr := os.ReadFile(path + ".fetch-part")
			if !errors.Is(err, fs.ErrPermission) || partErr != nil {
				t.Fatal(err, partErr)
			}
			if c.damagePart {
				part[0]++
				if err := os.WriteFile(path+".fetch-part", part, 0o600); err != nil {
					t.Fatal(err)
				}
			}
			result, err := clientOfStore(t, c.later).Download(t.Context(), "store://b/f", path)
			saved, _ := os.ReadFile(path)
			if result.Status != c.status || !bytes.Equal(saved, c.saved) || err != nil && !errors.Is(err, fetch.ErrChecksum) {
				t.Errorf("got %+v, and %d bytes", result, len(saved))
			}
		})
	}
}

func TestAMismatchLeavesTheOldFileAndNoPart(t *testing.T) {
	old := testfile.Tree{"f": "old"}
	dir := old.Write(t, t.TempDir())
	client := clientOfStore(t, digested(sha256Of(original), versioned("1", revised)))
	for _, path := range []string{filepath.Join(dir, "f"), os.DevNull} {
		_, err := client.Download(t.Context(), "store://b/f", path)
		if !errors.Is(err, fetch.ErrChecksum) {
			t.Errorf("%s: got %v", path, err)
		}
	}
	old.Check(t, dir)
}

func TestADigestTellsApartFilesOfOneSizeAndTime(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	for _, step := range []struct {
		content []byte
		want    fetch.Status
	}{{original, fetch.Saved}, {original, fetch.Unchanged}, {revised, fetch.Saved}} {
		reply := digested(sha256Of(step.content), scripted.File{Content: step.content, ModTime: testfile.Old}.Serve)
		result, _ := clientOfStore(t, reply).Download(t.Context(), "store://b/f", path)
		saved, _ := os.ReadFile(path)
		if result.Status != step.want || !bytes.Equal(saved, step.content) {
			t.Errorf("got %+v; want %s", result, step.want)
		}
	}
}

func TestADigestDoesNotApplyToAPart(t *testing.T) {
	client := clientOfStore(t, digested(sha256Of(original), versioned("1", original)))
	for _, name := range []string{"Read", "WriteTo", "Download"} {
		for _, r := range [][2]int{{0, 10}, {10, len(original)}} {
			got, err := wholeReads[name](t, client, fetch.WithRange(int64(r[0]), int64(r[1]-r[0])))
			if err != nil || !bytes.Equal(got, original[r[0]:r[1]]) {
				t.Errorf("%s of %d: got %d bytes, %v", name, r, len(got), err)
			}
		}
	}
	r, err := client.OpenReaderAt(t.Context(), "store://b/f")
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	got := make([]byte, 10)
	_, err = r.ReadAt(got, r.Size()-10)
	if err != nil || !bytes.HasSuffix(original, got) {
		t.Errorf("ReadAt: got %x, %v", got, err)
	}
}

func TestADigestIsOfTheStoredBytes(t *testing.T) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, "text")
	w.Close()
	encoded := clientOfStore(t, servedWith(http.Header{"Content-Encoding": {"gzip"}}, packed.Bytes()))
	plain := clientOfStore(t, digested(sha256Of(original), versioned("1", revised)))
	for _, name := range []string{"Read", "Download"} {
		got, err := wholeReads[name](t, encoded, fetch.WithCompression())
		if err != nil || string(got) != "text" {
			t.Errorf("%s, decoded: got %q, %v", name, got, err)
		}
		got, err = wholeReads[name](t, encoded)
		if err != nil || !bytes.Equal(got, packed.Bytes()) {
			t.Errorf("%s, as stored: got %q, %v", name, got, err)
		}
		_, err = wholeReads[name](t, plain, fetch.WithCompression())
		if !errors.Is(err, fetch.ErrChecksum) {
			t.Errorf("%s, with nothing to decode: got %v", name, err)
		}
	}
}

func TestADigestAndACallersChecksumMustBothMatch(t *testing.T) {
	for _, name := range []string{"Read", "WriteTo", "Download"} {
		for _, c := range []struct {
			stores, callers []byte
			want            error
		}{{original, original, nil}, {original, revised, fetch.ErrChecksum}, {revised, original, fetch.ErrChecksum}} {
			client := clientOfStore(t, digested(sha256Of(c.stores), versioned("1", original)))
			_, err := wholeReads[name](t, client, callersChecksum(t, c.callers))
			blamesStore := strings.Contains(fmt.Sprint(err), "server's")
			if !errors.Is(err, c.want) || blamesStore != bytes.Equal(c.stores, revised) {
				t.Errorf("%s: got %v", name, err)
			}
		}
	}
}

// encrypted is a store from which a redirect to plain text is a downgrade.
type encrypted struct{ schemes.Handler }

func (encrypted) Traits() schemes.Traits { return schemes.Traits{Encrypted: true} }

func TestADigestPermitsNothing(t *testing.T) {
	sound := digested(sha256Of(original), versioned("1", original))
	t.Run("a downgrade", func(t *testing.T) {
		plain := webtest.Start(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
		client := clientOfStore(t, encrypted{scripted.New(scripted.Cut(1000, sound), scripted.Redirect(plain.URL))})
		_, err := readWhole(t, client, "store://b/f")
		if !errors.Is(err, fetch.ErrBlocked) {
			t.Errorf("got %v", err)
		}
	})
	t.Run("replacing a file", func(t *testing.T) {
		mine := testfile.Tree{"f": string(revised)}
		dir := mine.Write(t, t.TempDir())
		_, err := clientOfStore(t, sound).Download(t.Context(), "store://b/f", dir+"/")
		if !errors.Is(err, fs.ErrExist) || testfile.Read(t, dir)["f"] != mine["f"] {
			t.Errorf("got %v", err)
		}
	})
	t.Run("a page", func(t *testing.T) {
		page := []byte("<!doctype html><html><title>Log in</title></html>")
		client := clientOfStore(t, servedWith(http.Header{}, page))
		_, readErr := readWhole(t, client, "store://b/f.zip")
		_, saveErr := client.Download(t.Context(), "store://b/f.zip", t.TempDir()+"/")
		if !strings.Contains(fmt.Sprint(readErr), "Log in") || !strings.Contains(fmt.Sprint(saveErr), "Log in") {
			t.Errorf("got %v and %v", readErr, saveErr)
		}
	})
}

func TestADigestVerifiesTheBytesBeforeTheyAreDecoded(t *testing.T) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, "text")
	w.Close()
	client := clientOfStore(t, schemes.HandlerFunc(func(context.Context, *schemes.Request) (*schemes.Response, error) {
		info := schemes.Info{Size: int64(packed.Len()), Digest: sha256Of(original), Header: http.Header{"Content-Encoding": {"gzip"}}}
		return &schemes.Response{Info: info, Body: io.NopCloser(bytes.NewReader(packed.Bytes()))}, nil
	}))
	for _, name := range []string{"Read", "WriteTo", "Download"} {
		if _, err := wholeReads[name](t, client, fetch.WithCompression()); !errors.Is(err, fetch.ErrChecksum) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
