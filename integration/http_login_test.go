package integration

import (
	"bytes"
	"crypto/md5"
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/daemon"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
)

// digestAuth admits ann, whose password is "secret", to a server or through a proxy.
type digestAuth struct {
	algorithm string
	atProxy   bool
	// nonce can be changed, to make the old one stale.
	nonce atomic.Int32
	// wrong counts the wrong passwords.
	wrong atomic.Int32
}

var digestParam = regexp.MustCompile(`(\w+)="?([^",]*)`)

func (g *digestAuth) sum(parts ...string) string {
	name := strings.TrimSuffix(g.algorithm, "-sess")
	h := map[string]func() hash.Hash{"MD5": md5.New, "SHA-256": sha256.New, "SHA-512-256": sha512.New512_256}[name]()
	fmt.Fprint(h, strings.Join(parts, ":"))
	return fmt.Sprintf("%x", h.Sum(nil))
}

func (g *digestAuth) guard(next http.HandlerFunc) http.HandlerFunc {
	status, answer, challenge := http.StatusUnauthorized, "Authorization", "WWW-Authenticate"
	if g.atProxy {
		status, answer, challenge = http.StatusProxyAuthRequired, "Proxy-Authorization", "Proxy-Authenticate"
	}
	return func(w http.ResponseWriter, r *http.Request) {
		p := map[string]string{}
		for _, match := range digestParam.FindAllStringSubmatch(r.Header.Get(answer), -1) {
			p[match[1]] = match[2]
		}
		secret, nonce := g.sum("ann", "a, b", "secret"), fmt.Sprint(g.nonce.Load())
		if strings.HasSuffix(g.algorithm, "-sess") {
			secret = g.sum(secret, p["nonce"], p["cnonce"])
		}
		right := p["response"] == g.sum(secret, p["nonce"], p["nc"], p["cnonce"], "auth", g.sum(r.Method, r.RequestURI))
		if right && p["nonce"] == nonce {
			next(w, r)
			return
		}
		if !right && p["response"] != "" {
			g.wrong.Add(1)
		}
		offer := fmt.Sprintf(`Negotiate, Digest realm="a, b", nonce="%s", qop="auth-int,auth", algorithm=%s, stale=%t`, nonce, g.algorithm, right)
		reply(status, nil, challenge, offer)(w, r)
	}
}

func withLogin(url, password string) string {
	return strings.Replace(url, "//", "//ann:"+password+"@", 1)
}

func TestDigestLoginCostsNoAttempt(t *testing.T) {
	for _, algorithm := range []string{"MD5", "MD5-sess", "SHA-256", "SHA-256-sess", "SHA-512-256"} {
		auth, dir := &digestAuth{algorithm: algorithm}, t.TempDir()
		server, client := webtest.Start(t, auth.guard(webtest.Folder(dir))), newClient(t, fetch.Config{Attempts: 1})
		url := withLogin(server.URL, "secret") + "/a%20b?c=d"
		_, err := client.Upload(t.Context(), url, iotest.HalfReader(bytes.NewReader(data)))
		must(t, err)
		before := len(server.Requests(""))
		wantContent(t, client, url, data, fetch.WithChecksum(sha256Of(data))) // or the new file would be revalidated
		if n := len(server.Requests("")) - before; n != 1 {
			t.Errorf("%s: a known challenge took %d requests", algorithm, n)
		}
		auth.nonce.Add(1)
		wantContent(t, client, url, data)
	}
}

func tunnelOr(forward http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect {
			forward(w, r)
			return
		}
		far, err := net.Dial("tcp", r.Host)
		if err != nil {
			panic(err)
		}
		near, _, _ := http.NewResponseController(w).Hijack()
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		for from, to := range map[net.Conn]net.Conn{near: far, far: near} {
			go func() {
				defer to.Close()
				_, _ = io.Copy(to, from)
			}()
		}
	}
}

func TestDigestLoginAtAProxy(t *testing.T) {
	for _, url := range []string{"http://files.test/f", webtest.StartTLS(t, v1).URL} {
		auth := &digestAuth{algorithm: "SHA-256", atProxy: true}
		proxy := webtest.Start(t, auth.guard(tunnelOr(v1))).URL
		wantContent(t, newClient(t, fetch.Config{Proxy: withLogin(proxy, "secret"), Attempts: 1}), url, data)
	}
}

func TestDigestLoginAtApache(t *testing.T) {
	t.Parallel()
	root := testfile.Tree{"f": string(big)}.Write(t, t.TempDir())
	users := filepath.Join(root, "users")
	must(t, os.WriteFile(users, fmt.Appendf(nil, "ann:r:%x\n", md5.Sum([]byte("ann:r:secret"))), 0o644))
	var extra string
	for _, module := range []string{"authn_core", "authn_file", "authz_user", "auth_digest"} {
		extra += fmt.Sprintf("LoadModule %s_module /usr/lib/apache2/modules/mod_%[1]s.so\n", module)
	}
	extra += "DefaultRuntimeDir .\n<Location />\nAuthType Digest\nAuthName r\nAuthUserFile " + users + "\nRequire valid-user\n</Location>\n"
	url, client := daemon.ForTest(t, daemon.Apache, daemon.Site{Root: root, Extra: extra}).URL+"f", newClient(t, fetch.Config{})
	wantDownload(t, client, withLogin(url, "secret"), t.TempDir(), big, fetch.WithSegments(4))
	_, err := readAll(t.Context(), client, withLogin(url, "wrong"))
	wantError(t, err, fs.ErrPermission)
}

func TestARefusalNamesTheChallengeAndItsHost(t *testing.T) {
	for challenge, want := range map[string]string{
		"NTLM, Negotiate":                       "NTLM or Negotiate",
		`Digest nonce="1", algorithm=SHA3-1024`: "SHA3-1024",
		`Basic realm="r"`:                       "wants a login",
	} {
		far := webtest.Start(t, reply(401, nil, "WWW-Authenticate", challenge))
		_, err := readAll(t.Context(), newClient(t, fetch.Config{}), withLogin(webtest.Start(t, redirectTo(far.URL)).URL, "secret"))
		wantError(t, err, fs.ErrPermission)
		if text := fmt.Sprint(err); !strings.Contains(text, want) || !strings.Contains(text, far.Listener.Addr().String()) {
			t.Errorf("%s: got %s", challenge, text)
		}
	}
}

func TestAWrongPasswordIsTriedAtMostTwiceInABatch(t *testing.T) {
	for _, atOnce := range []int{1, 8} {
		for _, atProxy := range []bool{false, true} {
			auth := &digestAuth{algorithm: "MD5", atProxy: atProxy}
			guarded := withLogin(webtest.Start(t, auth.guard(v1)).URL, "wrong")
			var config fetch.Config
			var urls []string
			for i := range 20 {
				if atProxy {
					config.Proxy = guarded
					urls = append(urls, fmt.Sprintf("http://%d.test/%[1]d", i))
				} else {
					urls = append(urls, fmt.Sprintf("%s/%d", guarded, i))
				}
			}
			results := newClient(t, config).DownloadAll(t.Context(), jobs(urls...), fetch.WithDir(t.TempDir()), fetch.WithJobs(atOnce))
			for result := range results {
				wantError(t, result.Err, fs.ErrPermission)
			}
			if n := auth.wrong.Load(); n != 2 {
				t.Errorf("%d at once, at a proxy %t: %d tries", atOnce, atProxy, n)
			}
		}
	}
}

func TestCookiesReturnAsTheyCame(t *testing.T) {
	for _, pair := range []string{`a={"k": "v, w"}`, `a="quoted"`, `a=back\slash`, "a=caf\xe9", "a[1]=x", "a=b c", "a="} {
		server := webtest.Start(t, inSequence(reply(302, nil, "Location", "/My%20Files/f", "Set-Cookie", pair+"; Path=/My%20Files"), v1))
		wantContent(t, newClient(t, fetch.Config{}), server.URL, data)
		if got := server.Requests("")[1].Header.Get("Cookie"); got != pair {
			t.Errorf("got %q; want %q", got, pair)
		}
	}
}

func TestOnlyHarmlessFieldsFollowARedirect(t *testing.T) {
	far := webtest.Start(t, v1)
	follows := map[string]bool{"User-Agent": true, "Accept-Language": true, "Referer": true, "X-Key": false, "Authorization": false, "Cookie": false}
	var options []fetch.Option
	for name := range follows {
		options = append(options, fetch.WithHeader(name, "given"))
	}
	wantContent(t, newClient(t, fetch.Config{}), webtest.Start(t, redirectTo(far.URL)).URL, data, options...)
	for name, want := range follows {
		if got := far.Requests("")[0].Header.Get(name); (got == "given") != want {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
