package integration

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/ftptest"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/schemes/ftp"
)

// behindProxy is a URL that only the proxy of a test can serve.
const behindProxy = "ftp://127.0.0.1:1/"

// ftpProxy gives no tunnel, and serves ftp URLs from memory.
type ftpProxy struct {
	// likeSquid converts text unless it is asked not to, and misplaces ranges.
	likeSquid bool

	// mu guards the rest.
	mu       sync.Mutex
	files    testfile.Tree
	cutAt    int
	requests []*http.Request
}

func (p *ftpProxy) start(t *testing.T) fetch.Config {
	t.Helper()
	server := httptest.NewServer(p)
	t.Cleanup(server.Close)
	return fetch.Config{Proxy: server.URL}
}

func (p *ftpProxy) seen(method string) []*http.Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.requests), func(r *http.Request) bool { return r.Method != method })
}

func (p *ftpProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests = append(p.requests, r)
	name, binary := strings.TrimPrefix(r.URL.Path, "/"), true
	if p.likeSquid {
		w.Header().Set("Server", "squid")
		name, binary = strings.CutSuffix(name, ";type=i")
	}
	content, isFile := p.files[name]
	switch {
	case r.URL.Scheme != "ftp":
		w.WriteHeader(http.StatusForbidden)
	case r.Method == http.MethodPut:
		sent, _ := io.ReadAll(r.Body)
		p.files[name] = string(sent)
	case isFile && !binary && strings.HasSuffix(name, ".txt"):
		fmt.Fprint(w, strings.ReplaceAll(content, "\n", "\r\n"))
		_ = http.NewResponseController(w).Flush()
	case isFile:
		p.serveFile(w, r, content)
	case strings.TrimSuffix(name, "/") == "pub":
		fmt.Fprint(w, `<html><a href="../">Parent Directory</a> <a href="a.txt">a.txt</a> <a href="a.txt;type=i"><img></a>`)
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

func (p *ftpProxy) serveFile(w http.ResponseWriter, r *http.Request, content string) {
	if p.likeSquid && r.Header.Get("Range") != "" {
		content = content[1:] + "!"
	}
	whole := httptest.NewRecorder()
	http.ServeContent(whole, r, "", time.Unix(1e9, 0), strings.NewReader(content))
	maps.Copy(w.Header(), whole.Header())
	w.WriteHeader(whole.Code)
	if p.cutAt > 0 {
		whole.Body.Truncate(p.cutAt)
		p.cutAt = 0
	}
	_, _ = whole.Body.WriteTo(w)
}

func TestFTPByAProxyThatGivesNoTunnel(t *testing.T) {
	for _, likeSquid := range []bool{false, true} {
		proxy := &ftpProxy{likeSquid: likeSquid, files: testfile.Tree{"pub/a.txt": "a\nb\n", "f": string(data)}}
		config := proxy.start(t)
		wantContent(t, newClient(t, config), behindProxy+"f", data[500:], fetch.WithRange(500, 0))
		client := newClient(t, config)
		wantContent(t, client, behindProxy+"pub/a.txt", []byte("a\nb\n"))
		if info, err := client.Stat(t.Context(), behindProxy+"pub/a.txt"); err != nil || info.Size != 4 {
			t.Errorf("got %+v, %v", info, err)
		}
		if info, err := client.Stat(t.Context(), behindProxy+"pub"); err != nil || !info.Mode.IsDir() {
			t.Errorf("got %+v, %v", info, err)
		}
		_, err := readAll(t.Context(), client, behindProxy+"pub")
		wantError(t, err, fetch.ErrIsDir)
		_, err = readAll(t.Context(), client, behindProxy+"none")
		wantError(t, err, fs.ErrNotExist)

		dir := t.TempDir()
		_, err = tally(client.Mirror(t.Context(), behindProxy+"pub/", dir))
		must(t, err)
		testfile.Tree{"a.txt": "a\nb\n"}.Check(t, dir)

		_, err = client.Upload(t.Context(), behindProxy+"new.txt", strings.NewReader("new\n"))
		must(t, err)
		_, err = client.Upload(t.Context(), behindProxy+"new.txt", strings.NewReader("newer\n"))
		wantError(t, err, fs.ErrPermission)
		wantContent(t, client, behindProxy+"new.txt", []byte("new\n"))
		if asked := len(proxy.seen(http.MethodConnect)); asked != 2 {
			t.Errorf("two clients asked for %d tunnels", asked)
		}
	}
}

func TestFTPResumesByAProxy(t *testing.T) {
	proxy := &ftpProxy{files: testfile.Tree{"f": string(data)}, cutAt: 400}
	wantDownload(t, newClient(t, proxy.start(t)), behindProxy+"f", t.TempDir(), data)
	if !slices.ContainsFunc(proxy.seen(http.MethodGet), func(r *http.Request) bool { return strings.HasPrefix(r.Header.Get("Range"), "bytes=400-") }) {
		t.Error("the rest was not asked for")
	}
}

func TestFTPLoginByAProxy(t *testing.T) {
	proxy := new(ftpProxy)
	config, shown := proxy.start(t), new(bytes.Buffer)
	config.Logger = slog.New(slog.NewTextHandler(shown, &slog.HandlerOptions{Level: slog.LevelDebug}))
	_, err := readAll(t.Context(), newClient(t, config), "ftp://u:se%2Fcret@127.0.0.1:1/f")
	wantError(t, err, fs.ErrNotExist)
	gets := proxy.seen(http.MethodGet)
	if len(gets) != 1 {
		t.Fatalf("got %d requests", len(gets))
	}
	get := gets[0]
	if _, password, _ := get.BasicAuth(); password != "se/cret" || get.RequestURI != "ftp://u:se%2Fcret@127.0.0.1:1/f" {
		t.Errorf("got %s, with the password %q", get.RequestURI, password)
	}
	if text := fmt.Sprint(err, shown); strings.Contains(text, "cret") {
		t.Errorf("got %s", text)
	}
}

func TestFTPWithTLSIsNeverLeftToAProxy(t *testing.T) {
	proxy := &ftpProxy{files: testfile.Tree{"f": "f"}}
	config := proxy.start(t)
	config.Registry = fetch.NewRegistry()
	must(t, config.Registry.Register("ftp", ftp.Config{RequireTLS: true}.New))
	for _, scheme := range []string{"ftp", "ftps", "ftpes"} {
		_, err := readAll(t.Context(), newClient(t, config), scheme+"://u:p@127.0.0.1:1/f")
		if !strings.Contains(fmt.Sprint(err), "TLS needs") || len(proxy.seen(http.MethodGet)) > 0 {
			t.Errorf("%s: got %v", scheme, err)
		}
	}
}

func TestFTPByAProxyThatGivesNoTunnelForData(t *testing.T) {
	server := startFTP(t, testfile.Tree{"f": "f"}, ftptest.Config{})
	files := &ftpProxy{files: testfile.Tree{"f": "f"}}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Host != server.Addr {
			files.ServeHTTP(w, r)
			return
		}
		far, err := net.Dial("tcp", server.Addr)
		if err != nil {
			return
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(near, far) }()
		_, _ = io.Copy(far, near)
	}))
	defer proxy.Close()
	wantContent(t, newClient(t, fetch.Config{Proxy: proxy.URL}), server.URL+"f", []byte("f"))
	if len(server.Commands("EPSV")) == 0 {
		t.Error("the tunnel was not tried first")
	}
}
