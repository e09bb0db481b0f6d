package fetch_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/testcert"
	"github.com/fetch/fetch/internal/testkit/testenv"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
	"github.com/fetch/fetch/schemes"
)

func clientOfWeb(t *testing.T) *fetch.Client {
	t.Helper()
	client, err := fetch.New(fetch.Config{Proxy: "direct", TLS: testcert.Get().Client(), RetryWait: time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return client
}

var inBase64 = base64.StdEncoding.EncodeToString

func crc32cField(content []byte) string {
	return inBase64(binary.BigEndian.AppendUint32(nil, crc32.Checksum(content, crc32.MakeTable(crc32.Castagnoli))))
}

func reprDigest(content []byte) string {
	sum := sha256.Sum256(content)
	return "sha-256=:" + inBase64(sum[:]) + ":"
}

func gitBlobID(content []byte) string {
	return fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(content), content)))
}

// withFields adds fields to each reply to a request for the whole, and others to each for a range.
func withFields(whole, ranged http.Header, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		fields := whole
		if r.Header.Get("Range") != "" {
			fields = ranged
		}
		maps.Copy(w.Header(), fields)
		next(w, r)
	}
}

// behindHub puts a redirect with the hub's id before next, which it reaches in two steps.
func behindHub(id string, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/f":
			w.Header().Set("X-Linked-Etag", `"`+id+`"`)
			http.Redirect(w, r, "/balancer", http.StatusFound)
		case "/balancer":
			http.Redirect(w, r, "/cdn", http.StatusFound)
		default:
			next(w, r)
		}
	}
}

// digestStaters make next state the digest of content at /f, each as one kind of server does.
var digestStaters = map[string]func(content []byte, next http.HandlerFunc) http.HandlerFunc{
	"RFC 9530": func(content []byte, next http.HandlerFunc) http.HandlerFunc {
		fields := http.Header{"Repr-Digest": {reprDigest(content)}}
		return withFields(fields, fields, next)
	},
	"Google": func(content []byte, next http.HandlerFunc) http.HandlerFunc {
		fields := http.Header{"X-Goog-Hash": {"crc32c=" + crc32cField(content)}}
		return withFields(fields, fields, next)
	},
	"Amazon": func(content []byte, next http.HandlerFunc) http.HandlerFunc {
		const field = "X-Amz-Checksum-Crc32c"
		return withFields(http.Header{field: {crc32cField(content)}}, http.Header{field: {crc32cField([]byte("a part"))}}, next)
	},
	"Azure": func(content []byte, next http.HandlerFunc) http.HandlerFunc {
		sum, ofPart := md5.Sum(content), md5.Sum([]byte("a part"))
		whole := http.Header{"X-Ms-Blob-Type": {"BlockBlob"}, "Content-Md5": {inBase64(sum[:])}}
		ranged := http.Header{"X-Ms-Blob-Type": {"BlockBlob"}, "Content-Md5": {inBase64(ofPart[:])}, "X-Ms-Blob-Content-Md5": {inBase64(sum[:])}}
		return withFields(whole, ranged, next)
	},
	"the hub's SHA-256": func(content []byte, next http.HandlerFunc) http.HandlerFunc {
		return behindHub(fmt.Sprintf("%x", sha256.Sum256(content)), next)
	},
	"the hub's git id": func(content []byte, next http.HandlerFunc) http.HandlerFunc {
		return behindHub(gitBlobID(content), next)
	},
}

func cuttingOnce(next http.HandlerFunc) http.HandlerFunc {
	var once sync.Once
	return func(w http.ResponseWriter, r *http.Request) {
		once.Do(func() { w = webtest.Cut(w, 1<<20) })
		next(w, r)
	}
}

// awaitingARange holds a reply back until another connection asks for a part.
func awaitingARange(next http.HandlerFunc) http.HandlerFunc {
	asked := make(chan struct{})
	release := sync.OnceFunc(func() { close(asked) })
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Range") != "" {
			release()
		}
		next(webtest.After(w, 1<<20, func() {
			select {
			case <-asked:
			case <-r.Context().Done():
			}
		}), r)
	}
}

// saveFrom returns what a new folder holds after a download.
func saveFrom(t *testing.T, client *fetch.Client, url string, options ...fetch.Option) (testfile.Tree, error) {
	dir := t.TempDir()
	_, err := client.Download(t.Context(), url, filepath.Join(dir, "f"), options...)
	return testfile.Read(t, dir), err
}

func TestAWebServersDigestVerifiesEveryTransfer(t *testing.T) {
	for name, stating := range digestStaters {
		for _, way := range []struct {
			name     string
			segments int
			isCut    bool
		}{{"plain", 1, false}, {"cut", 1, true}, {"split", 4, false}} {
			t.Run(name+", "+way.name, func(t *testing.T) {
				if way.name != "cut" {
					testenv.LongExcept(t, name, "RFC 9530", "Amazon")
				}
				client := clientOfWeb(t)
				serve := func(content []byte) *webtest.Server {
					handler := webtest.Content(content, `"v"`)
					switch {
					case way.isCut:
						handler = cuttingOnce(handler)
					case way.segments > 1:
						handler = awaitingARange(handler)
					}
					return webtest.Start(t, stating(original, handler))
				}
				segments, sound := fetch.WithSegments(way.segments), serve(original)
				saved, saveErr := saveFrom(t, client, sound.URL+"/f", segments)
				read, readErr := readWhole(t, client, serve(original).URL+"/f", segments)
				if saveErr != nil || readErr != nil || saved["f"] != string(original) || !bytes.Equal(read, original) {
					t.Errorf("sound: got %v and %v", saveErr, readErr)
				}
				if ranges := countRanges(sound); (ranges > 0) != (way.name != "plain") {
					t.Errorf("the download asked for %d ranges", ranges)
				}
				saved, saveErr = saveFrom(t, client, serve(revised).URL+"/f", segments)
				read, readErr = readWhole(t, client, serve(revised).URL+"/f", segments)
				if !errors.Is(saveErr, fetch.ErrChecksum) || !errors.Is(readErr, fetch.ErrChecksum) || len(saved) > 0 || len(read) == len(revised) {
					t.Errorf("damaged: got %v with %d files, and %v with %d bytes", saveErr, len(saved), readErr, len(read))
				}
			})
		}
	}
}

func countRanges(server *webtest.Server) (count int) {
	for _, r := range server.Requests(http.MethodGet) {
		if r.Header.Get("Range") != "" {
			count++
		}
	}
	return count
}

func TestAWebServersDigestVerifiesALaterRun(t *testing.T) {
	for name, stating := range digestStaters {
		for want, rest := range map[fetch.Status][]byte{fetch.Resumed: original, fetch.Saved: revised} {
			t.Run(fmt.Sprint(name, ", ", want), func(t *testing.T) {
				server := webtest.Start(t, stating(original, func(w http.ResponseWriter, r *http.Request) {
					content := original
					if r.Header.Get("Range") != "" {
						content = rest
					}
					webtest.Content(content, `"v"`)(w, r)
				}))
				client, dir := clientOfWeb(t), t.TempDir()
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				_, err := client.Download(ctx, server.URL+"/f", dir+"/", fetch.WithSegments(1), fetch.WithProgress(func(p fetch.Progress) {
					if p.Done > 1<<20 {
						cancel()
					}
				}))
				if !errors.Is(err, context.Canceled) {
					t.Fatalf("got %v", err)
				}
				result, err := client.Download(t.Context(), server.URL+"/f", dir+"/", fetch.WithSegments(1))
				if err != nil || result.Status != want || countRanges(server) == 0 {
					t.Errorf("got %+v", result)
				}
				testfile.Tree{"f": string(original)}.Check(t, dir)
			})
		}
	}
}

func TestAWebServersDigestIsShownAndVerifiesNoRange(t *testing.T) {
	client := clientOfWeb(t)
	for name, stating := range digestStaters {
		url := webtest.Start(t, stating(revised, webtest.Content(original, `"v"`))).URL + "/f"
		info, statErr := client.Stat(t.Context(), url)
		part, readErr := readWhole(t, client, url, fetch.WithRange(0, 100))
		if info.Digest == "" || statErr != nil || readErr != nil || !bytes.Equal(part, original[:100]) {
			t.Errorf("%s: got the digest %q, %v and %v", name, info.Digest, statErr, readErr)
		}
	}
}

func TestARedirectsDigestWinsOverItsTargets(t *testing.T) {
	server := webtest.Start(t, behindHub(gitBlobID(original), cuttingOnce(func(w http.ResponseWriter, r *http.Request) {
		// The CDN holds a damaged copy, and its own digest is of that.
		w.Header().Set("X-Goog-Hash", "crc32c="+crc32cField(revised))
		webtest.Content(revised, `"v"`)(w, r)
	})))
	_, err := readWhole(t, clientOfWeb(t), server.URL+"/f")
	if !errors.Is(err, fetch.ErrChecksum) || len(server.Requests(http.MethodGet)) != 4 {
		t.Errorf("got %v after %d requests; want two redirects, a cut and a range", err, len(server.Requests(http.MethodGet)))
	}
}

func TestAGitIDVerifiesADownloadOfUnknownSize(t *testing.T) {
	client := clientOfWeb(t)
	for want, content := range map[error][]byte{nil: original, fetch.ErrChecksum: revised} {
		url := webtest.Start(t, behindHub(gitBlobID(original), func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(content) })).URL + "/f"
		if _, err := saveFrom(t, client, url); !errors.Is(err, want) {
			t.Errorf("got %v; want %v", err, want)
		}
		if _, err := readWhole(t, client, url); want == nil && err != nil {
			t.Errorf("a stream gave %v", err)
		}
	}
}

func TestAWebServersDigestDoesNotApplyToRecodedBytes(t *testing.T) {
	plain := []byte(strings.Repeat("text ", 2000))
	var buffer bytes.Buffer
	packer := gzip.NewWriter(&buffer)
	_, _ = packer.Write(plain)
	packer.Close()
	packed := buffer.Bytes()
	sending := func(content []byte, fields http.Header) http.HandlerFunc {
		return withFields(fields, fields, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(content) })
	}
	packing := sending(packed, http.Header{"Content-Encoding": {"gzip"}, "Vary": {"Accept-Encoding"}})
	unpacking := sending(plain, http.Header{"Etag": {`W/"v"`}})
	client := clientOfWeb(t)
	check := func(what string, handler http.HandlerFunc, want []byte, options ...fetch.Option) {
		saved, err := saveFrom(t, client, webtest.Start(t, handler).URL+"/f", options...)
		if err != nil || saved["f"] != string(want) {
			t.Errorf("%s: got %d bytes and %v", what, len(saved["f"]), err)
		}
	}
	for name, stating := range digestStaters {
		check(name+", packed in transit", stating(plain, packing), packed)
		check(name+", packed on request", stating(plain, packing), plain, fetch.WithCompression())
		check(name+", decoded", stating(packed, sending(packed, http.Header{"Content-Encoding": {"gzip"}})), plain, fetch.WithCompression())
		if !strings.Contains(name, "hub") { // whose digest is never of a coded form
			check(name+", unpacked in transit", stating(packed, unpacking), plain)
		}
	}
}

func TestAHeadThatDescribesNoBodyHasNoDigest(t *testing.T) {
	client := clientOfWeb(t)
	saysEmpty := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Etag", `"v"`)
		w.Header().Set("Content-Length", "0")
	}
	for name, handler := range map[string]http.HandlerFunc{
		"a length of 0":            digestStaters["RFC 9530"](original, saysEmpty),
		"a length of 0 at the CDN": behindHub(gitBlobID(original), saysEmpty),
		"the digest of no content": digestStaters["RFC 9530"](nil, webtest.Content(original, `"v"`)),
	} {
		info, err := client.Stat(t.Context(), webtest.Start(t, handler).URL+"/f")
		if err != nil || info.Digest != "" {
			t.Errorf("%s: got %q and %v", name, info.Digest, err)
		}
	}
}

func TestAWebServersDigestPermitsNothing(t *testing.T) {
	client := clientOfWeb(t)
	for name, stating := range digestStaters {
		url, mine := webtest.Start(t, stating(original, webtest.Content(original, `"v"`))).URL+"/f", testfile.Tree{"f": string(revised)}
		dir := mine.Write(t, t.TempDir())
		if _, err := client.Download(t.Context(), url, dir+"/"); !errors.Is(err, fs.ErrExist) {
			t.Errorf("%s, over a file: got %v", name, err)
		}
		if testfile.Read(t, dir)["f"] != mine["f"] {
			t.Errorf("%s replaced the file", name)
		}
	}
	plain := webtest.Start(t, webtest.Content(original, `"v"`))
	secure := webtest.StartTLS(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Linked-Etag", gitBlobID(original))
		http.Redirect(w, r, plain.URL, http.StatusFound)
	})
	if _, err := saveFrom(t, client, secure.URL+"/f"); !errors.Is(err, fetch.ErrBlocked) {
		t.Errorf("a downgrade gave %v", err)
	}
}

func TestARedirectsMalformedDigestIsAMistake(t *testing.T) {
	client := clientOfStore(t, schemes.HandlerFunc(func(_ context.Context, req *schemes.Request) (*schemes.Response, error) {
		return nil, &schemes.RedirectError{Location: req.URL, Digest: "sha256:00"}
	}))
	if _, err := readWhole(t, client, "store://b/f"); !strings.Contains(fmt.Sprint(err), "malformed RedirectError.Digest") {
		t.Errorf("got %v", err)
	}
}
