package integration

import (
	"io"
	"io/fs"
	"maps"
	"net/mail"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/daemon"
	"github.com/fetch/fetch/internal/testkit/testcert"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
	"github.com/fetch/fetch/schemes/mailto"
	"github.com/fetch/fetch/uri"
)

func TestMailReachesARealServer(t *testing.T) {
	t.Parallel()
	for _, secure := range []bool{false, true} {
		maildir := filepath.Join(t.TempDir(), "mail")
		server, _ := uri.Parse(daemon.ForTest(t, daemon.Aiosmtpd, daemon.Site{Root: maildir, TLS: secure}).URL)
		m := mailto.Message{From: "me@example.org", To: []string{"a@bücher.example"}, Bcc: []string{"b@example.org"}, Body: ".\nend"}
		must(t, m.Send(t.Context(), mailto.Server{URL: server, TLS: testcert.Get().Client()}))
		delivered := slices.Collect(maps.Values(testfile.Read(t, maildir)))
		if len(delivered) != 1 {
			t.Fatalf("got %q", delivered)
		}
		got, err := mail.ReadMessage(strings.NewReader(delivered[0]))
		must(t, err)
		if body, _ := io.ReadAll(got.Body); got.Header.Get("X-RcptTo") != "a@xn--bcher-kva.example, b@example.org" || got.Header.Get("Bcc") != "" || string(body) != ".\nend\n" {
			t.Errorf("got %q", delivered[0])
		}
	}
}

func TestGophernicus(t *testing.T) {
	t.Parallel()
	files := testfile.Tree{"pub/a b.zip": string(data), "pub/sub/c.zip": string(newer)}
	url, client, dir := daemon.ForTest(t, daemon.Gophernicus, daemon.Site{Root: files.Write(t, t.TempDir())}).URL, newClient(t, fetch.Config{CacheDir: t.TempDir()}), t.TempDir()
	wantContent(t, client, url+"9/pub/a%20b.zip", data, fetch.WithChecksum(sha256Of(data)))
	_, err := tally(client.Mirror(t.Context(), url, dir))
	must(t, err)
	files.Check(t, dir)
	synced := t.TempDir()
	for _, want := range []fetch.Status{fetch.Saved, fetch.Unchanged} {
		counts, err := tally(client.Sync(t.Context(), url, synced))
		if err != nil || counts[want] != len(files) {
			t.Errorf("a sync gave %v, %v; want all %s", counts, err, want)
		}
	}
	files.Check(t, synced)
	for path, want := range map[string]error{
		"0/missing": fs.ErrNotExist, "1/missing/": fs.ErrNotExist, "9/missing.zip": fs.ErrNotExist, "h/missing.html": fs.ErrNotExist,
		"0/.hidden": fs.ErrPermission, "0/a%0D%0Ab": fs.ErrInvalid,
	} {
		_, err := readAll(t.Context(), client, url+path)
		wantError(t, err, want)
	}
}

func TestPlainHTTPThroughRealProxies(t *testing.T) {
	t.Parallel()
	for _, start := range []starter{daemon.Tinyproxy, daemon.Microsocks} {
		proxy, url := daemon.ForTest(t, start, daemon.Site{}), webtest.Start(t, v1).URL
		wantContent(t, newClient(t, fetch.Config{Proxy: proxy.URL, Dial: dialOnly(t, proxy)}), url, data)
		_, err := readAll(t.Context(), newClient(t, fetch.Config{Proxy: strings.Replace(proxy.URL, ":pw", ":secret", 1)}), url)
		if err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("a wrong password gave %v", err)
		}
	}
}
