package fetch_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"math/rand/v2"
	"mime"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
)

var film = testfile.Random(1, 2<<20+5)

// fileServers send content with less and less said about it.
var fileServers = map[string]func(content []byte) http.HandlerFunc{
	"ranges and a version": func(content []byte) http.HandlerFunc { return webtest.Content(content, etagOf(content)) },
	"no ranges": func(content []byte) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Etag", etagOf(content))
			w.Header().Set("Content-Length", strconv.Itoa(len(content)))
			_, _ = w.Write(content)
		}
	},
	"no version": func(content []byte) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
		}
	},
	"just written": func(content []byte) http.HandlerFunc {
		now := time.Now() // the server's clock stands, or a tick during a read would be a change
		return func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Date", now.UTC().Format(http.TimeFormat))
			http.ServeContent(w, r, "", now, bytes.NewReader(content))
		}
	},
	"no size": func(content []byte) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.(http.Flusher).Flush()
			_, _ = w.Write(content)
		}
	},
}

func etagOf(content []byte) string { return fmt.Sprintf(`"%x"`, sha256.Sum256(content)) }

func checksumOf(t *testing.T, content []byte) fetch.Option {
	sum, err := fetch.ParseChecksum(fmt.Sprintf("sha256:%x", sha256.Sum256(content)))
	if err != nil {
		t.Fatal(err)
	}
	return fetch.WithChecksum(sum)
}

func remoteFS(t *testing.T, url string, options ...fetch.Option) fs.FS {
	client, err := fetch.New(fetch.Config{Proxy: "direct", Attempts: 1})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	fsys, err := client.FS(t.Context(), url, options...)
	if err != nil {
		t.Fatal(err)
	}
	return fsys
}

func openSeeker(t *testing.T, url string, options ...fetch.Option) io.ReadSeekCloser {
	f, err := remoteFS(t, url, options...).Open("f")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { f.Close() })
	return f.(io.ReadSeekCloser)
}

func readFrom(f io.ReadSeeker, offset, length int) ([]byte, error) {
	if _, err := f.Seek(int64(offset), io.SeekStart); err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(f, int64(length)))
}

func wantRead(t *testing.T, f io.ReadSeeker, content []byte, offset, length int) {
	t.Helper()
	want := content[min(offset, len(content)):min(offset+length, len(content))]
	got, err := readFrom(f, offset, length)
	if err != nil || !bytes.Equal(got, want) {
		t.Fatalf("%d bytes at %d: got %d, %v, or the wrong ones", length, offset, len(got), err)
	}
}

func serveFrom(fsys fs.FS, method, path, ranges string) *httptest.ResponseRecorder {
	req := httptest.NewRequest(method, path, nil)
	if ranges != "" {
		req.Header.Set("Range", "bytes="+ranges)
	}
	served := httptest.NewRecorder()
	http.FileServerFS(fsys).ServeHTTP(served, req)
	return served
}

// servedBytes joins the parts of a reply.
func servedBytes(served *httptest.ResponseRecorder) (all []byte) {
	_, params, _ := mime.ParseMediaType(served.Header().Get("Content-Type"))
	if params["boundary"] == "" {
		return served.Body.Bytes()
	}
	parts := multipart.NewReader(served.Body, params["boundary"])
	for {
		part, err := parts.NextPart()
		if err != nil {
			return all
		}
		content, _ := io.ReadAll(part)
		all = append(all, content...)
	}
}

func TestFSFilesSeekOnAnyServer(t *testing.T) {
	for name, serve := range fileServers {
		for checked, options := range map[string][]fetch.Option{"": nil, ", with a checksum": {checksumOf(t, film)}} {
			t.Run(name+checked, func(t *testing.T) {
				f := openSeeker(t, webtest.Start(t, serve(film)).URL, options...)
				random := rand.New(rand.NewPCG(1, 2))
				for i := range 25 {
					wantRead(t, f, film, random.IntN(1+i*100_000), random.IntN(1<<random.IntN(20)))
				}
				end, err := f.Seek(-5, io.SeekEnd)
				if end != int64(len(film))-5 || err != nil {
					t.Errorf("from the end: got %d, %v", end, err)
				}
				wantRead(t, f, film, len(film)+1, 1)
				wantRead(t, f, film, len(film), 1)
				wantRead(t, f, film, 0, len(film)+1)
			})
		}
		if name == "just written" {
			continue // fstest wants the same time twice
		}
		t.Run(name+", by fstest", func(t *testing.T) {
			url := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Type", "text/html")
				if r.URL.Path == "/" {
					fmt.Fprint(w, `<a href="f">f</a>`)
					return
				}
				serve(film[:10_000])(w, r)
			}).URL
			err := fstest.TestFS(remoteFS(t, url), "f")
			if err != nil {
				t.Error(err)
			}
		})
	}
}

func TestFSFilesNeverMixVersions(t *testing.T) {
	edited := slices.Clone(film)
	edited[100_000]++
	for name, serve := range fileServers {
		for change, newer := range map[string][]byte{"edited": edited, "shrunk": film[:5000]} {
			t.Run(name+", "+change, func(t *testing.T) {
				var changed atomic.Bool
				f := openSeeker(t, webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
					if changed.Load() {
						serve(newer)(w, r)
						return
					}
					serve(film)(w, r)
				}).URL)
				wantRead(t, f, film, 0, 1<<20)
				changed.Store(true)
				for _, offset := range []int{700_000, 0} {
					got, err := readFrom(f, offset, 10)
					if len(got) > 0 || !errors.Is(err, fetch.ErrChanged) {
						t.Errorf("at %d: got %d bytes, %v", offset, len(got), err)
					}
				}
			})
		}
	}
}

func TestFSGivesNoBytesAfterASeekUnlessTheChecksumMatches(t *testing.T) {
	for name, content := range map[string][]byte{"empty": nil, "small": film, "too large to hold": bytes.Repeat(film, 5)} {
		t.Run(name, func(t *testing.T) {
			url := webtest.Start(t, webtest.Content(content, `"1"`)).URL
			for _, offset := range []int{0, 1 << 20, 1 << 30} {
				got, err := readFrom(openSeeker(t, url, checksumOf(t, []byte("other"))), offset, 10)
				if len(got) > 0 || !errors.Is(err, fetch.ErrChecksum) {
					t.Errorf("at %d: got %d bytes, %v", offset, len(got), err)
				}
				wantRead(t, openSeeker(t, url, checksumOf(t, content)), content, offset, 10)
			}
		})
	}
}

func TestFSSeeksWithinTheRangeOfItsOptions(t *testing.T) {
	f := openSeeker(t, webtest.Start(t, webtest.Content(film, `"1"`)).URL, fetch.WithRange(1000, 1<<20))
	part := film[1000:][:1<<20]
	wantRead(t, f, part, 900_000, 1<<20)
	wantRead(t, f, part, 5000, 10)
	end, err := f.Seek(0, io.SeekEnd)
	if end != 1<<20 || err != nil {
		t.Errorf("got %d, %v", end, err)
	}
}

func TestFSSeekAloneAsksForNothing(t *testing.T) {
	server := webtest.Start(t, webtest.Content(film, `"1"`))
	f := openSeeker(t, server.URL)
	for _, c := range []struct {
		offset int64
		whence int
		at     int64
		want   error
	}{
		{0, io.SeekEnd, int64(len(film)), nil}, {7, io.SeekStart, 7, nil}, {-8, io.SeekCurrent, 0, fs.ErrInvalid},
		{math.MaxInt64, io.SeekCurrent, 0, fs.ErrInvalid}, {0, 3, 0, fs.ErrInvalid}, {-7, io.SeekCurrent, 0, nil},
	} {
		at, err := f.Seek(c.offset, c.whence)
		if at != c.at || !errors.Is(err, c.want) {
			t.Errorf("%+v: got %d, %v", c, at, err)
		}
	}
	wantRead(t, f, film, 0, 100)
	f.Close()
	_, seekErr := f.Seek(0, io.SeekStart)
	_, readErr := f.Read(make([]byte, 1))
	if !errors.Is(seekErr, fs.ErrClosed) || !errors.Is(readErr, fs.ErrClosed) || len(server.Requests("")) != 1 {
		t.Errorf("got %v and %v, after %d requests", seekErr, readErr, len(server.Requests("")))
	}
}

func TestFSCloseInterruptsAReopening(t *testing.T) {
	asked := make(chan struct{})
	f := openSeeker(t, webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Range") == "" {
			webtest.Content(film, `"1"`)(w, r)
			return
		}
		close(asked)
		<-r.Context().Done()
	}).URL)
	go func() {
		<-asked
		f.Close()
	}()
	if _, err := readFrom(f, 1<<20, 1); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("got %v", err)
	}
}

func TestFileServerServesFilesWithFewRequests(t *testing.T) {
	for name, serve := range fileServers {
		for _, c := range []struct {
			method, ranges string
			code           int
			want           []byte
			mostRequests   int
		}{
			{"GET", "", 200, film, 1},
			{"HEAD", "", 200, nil, 1},
			{"GET", "10-19", 206, film[10:20], 1},
			{"GET", "100000-100009", 206, film[100_000:100_010], 1},
			{"GET", "-10", 206, film[len(film)-10:], 2},
			{"GET", "0-9,2000000-2000009,9000-9009", 206, slices.Concat(film[:10], film[2_000_000:2_000_010], film[9000:9010]), 3},
		} {
			t.Run(name+" "+c.method+" "+c.ranges, func(t *testing.T) {
				server := webtest.Start(t, serve(film))
				served := serveFrom(remoteFS(t, server.URL), c.method, "/LICENSE", c.ranges)
				got, requests := servedBytes(served), len(server.Requests("GET"))
				if served.Code != c.code || !bytes.Equal(got, c.want) || requests > c.mostRequests {
					t.Errorf("got %d and %d bytes, after %d requests", served.Code, len(got), requests)
				}
			})
		}
	}
}

func TestFileServerAsksForARangeAsARange(t *testing.T) {
	server := webtest.Start(t, webtest.Content(film, `"1"`))
	serveFrom(remoteFS(t, server.URL), "GET", "/a.mp4", "2000000-2000009")
	requests := server.Requests("")
	if len(requests) != 2 || requests[1].Header.Get("Range") != "bytes=2000000-" {
		t.Errorf("got %d requests, the last with %v", len(requests), requests[len(requests)-1].Header)
	}
}

// startSite serves as nginx does: it lists a folder that has no page of its own.
func startSite(t *testing.T, files fstest.MapFS) *webtest.Server {
	return webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/index.html") {
			http.FileServerFS(files).ServeHTTP(w, r)
			return
		}
		page := files[r.URL.Path[1:]]
		if page == nil {
			http.NotFound(w, r)
			return
		}
		_, _ = w.Write(page.Data)
	})
}

func TestFileServerServesFoldersWithFewRequests(t *testing.T) {
	page := &fstest.MapFile{Data: []byte("<html><p>Welcome</p></html>")}
	files := fstest.MapFS{"pub/a.txt": {}, "pub/docs/b.txt": {}, "pub/site/index.html": page}
	server := startSite(t, files)
	pub, site := remoteFS(t, server.URL+"/pub/"), remoteFS(t, server.URL+"/pub/site/")
	// The few tries of WebDAV are a cost of the host, and not of a request.
	reads := func() int { return len(server.Requests("GET")) + len(server.Requests("HEAD")) }
	for _, c := range []struct {
		fsys       fs.FS
		path, want string
		code       int
		requests   int
	}{
		{pub, "/docs/", "b.txt", 200, 4},
		{pub, "/docs/", "b.txt", 200, 2},
		{pub, "/site/", "Welcome", 200, 3},
		{pub, "/site/", "Welcome", 200, 3},
		{pub, "/", "docs/", 200, 2},
		{pub, "/none/", "", 404, 1},
		{site, "/", "Welcome", 200, 2},
		{remoteFS(t, server.URL+"/none/"), "/", "", 404, 1},
	} {
		before := reads()
		served := serveFrom(c.fsys, "GET", c.path, "")
		requests := reads() - before
		if served.Code != c.code || !strings.Contains(served.Body.String(), c.want) || requests != c.requests {
			t.Errorf("%s: got %d and %q, after %d requests; want %d", c.path, served.Code, served.Body, requests, c.requests)
		}
	}
}

func TestFSNoticesThatAFolderBecameAFile(t *testing.T) {
	files := fstest.MapFS{"x/a.txt": {}}
	fsys := remoteFS(t, startSite(t, files).URL+"/")
	if err := fstest.TestFS(fsys, "x/a.txt"); err != nil {
		t.Fatal(err)
	}
	clear(files)
	files["x"] = &fstest.MapFile{Data: []byte("a file")}
	got, err := fs.ReadFile(fsys, "x")
	if string(got) != "a file" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestFSGivesTheInfoAsSys(t *testing.T) {
	fsys := remoteFS(t, startSite(t, fstest.MapFS{"d/a.txt": {Data: []byte("a"), ModTime: testfile.Old}}).URL+"/")
	ways := map[string]func(name string) (fs.FileInfo, error){
		"Stat": func(name string) (fs.FileInfo, error) { return fs.Stat(fsys, name) },
		"Open": func(name string) (fs.FileInfo, error) { return fs.Stat(struct{ fs.FS }{fsys}, name) },
		"ReadDir": func(name string) (stat fs.FileInfo, err error) {
			err = fs.WalkDir(fsys, ".", func(path string, entry fs.DirEntry, err error) error {
				if path == name {
					stat, err = entry.Info()
				}
				return err
			})
			return stat, err
		},
	}
	for way, stat := range ways {
		for _, name := range []string{"d", "d/a.txt"} {
			got, err := stat(name)
			if err != nil {
				t.Fatal(err)
			}
			info := got.Sys().(fetch.Info)
			described := info.Mode.IsDir() || info.Version != "" && strings.HasPrefix(info.MediaType, "text/plain")
			if !strings.Contains(info.URL.Path(), name) || info.Mode.IsDir() != (name == "d") || !described {
				t.Errorf("%s of %s: got %+v", way, name, info)
			}
		}
	}
}
