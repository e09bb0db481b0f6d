package integration

import (
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
)

var publicKeys = testfile.Tree{
	"a": "decoy", "pub/a": "one", "pub/a+b #?%41": "two", "pub/c": "three", "pub/sub/d": "four", "pub/x&y z/deep/e": "five", "public": "six",
}

func TestAPublicBucketIsAFolder(t *testing.T) {
	for _, c := range []struct{ bucket, path, prefix string }{
		{"", "/", ""}, {"", "/pub", "pub/"}, {"", "/pub/", "pub/"}, {"", "/?prefix=pub/", "pub/"},
		{"/b", "/b", ""}, {"/b", "/b/", ""}, {"/b", "/b/pub/", "pub/"}, {"/b", "/b?prefix=pub%2F&delimiter=/", "pub/"},
		{"/c", "/c?restype=container&comp=list", ""}, {"/c", "/c?restype=container&comp=list&prefix=pub/", "pub/"},
	} {
		t.Run(c.path, func(t *testing.T) {
			server := webtest.Start(t, webtest.Bucket{Path: c.bucket, Keys: publicKeys}.ServeHTTP)
			want := below(publicKeys, c.prefix)
			wantExactMirror(t, server.URL+c.path, want)
			if n := len(server.Requests(http.MethodHead)) + len(server.Requests("PROPFIND")); n > 0 {
				t.Errorf("got %d requests other than GET", n)
			}
			fsys, err := newClient(t, fetch.Config{}).FS(t.Context(), server.URL+c.path)
			must(t, err)
			content, err := fs.ReadFile(fsys, "a")
			if err != nil || string(content) != want["a"] {
				t.Errorf("got %q, %v; want %q", content, err, want["a"])
			}
			must(t, fstest.TestFS(fsys, "a"))
		})
	}
}

func listedNames(t *testing.T, url string, options ...fetch.Option) (names []string, failure error) {
	for info, err := range newClient(t, fetch.Config{}).List(t.Context(), url, options...) {
		if err != nil {
			failure = err
			continue
		}
		names = append(names, info.Name)
	}
	slices.Sort(names)
	return names, failure
}

func TestWhatAPublicBucketLists(t *testing.T) {
	keys := testfile.Tree{"empty/": "", "marked/": "", "marked/a": "1", "odd//x": "2", "odd/../y": "3", "odd/z": "4", "log-1": "5", "log-2/a": "6"}
	url := webtest.Start(t, webtest.Bucket{Keys: keys}.ServeHTTP).URL
	for path, want := range map[string]struct{ names, err string }{
		"/empty/": {}, "/marked/": {names: "a"}, "/?prefix=log-": {names: "log-1 log-2"},
		"/odd/":     {"z", "no path can name"},
		"/missing/": {err: "no such folder"}, "/?prefix=missing/": {err: "no such folder"}, "/log-1": {err: "not a folder"},
	} {
		names, err := listedNames(t, url+path)
		if strings.Join(names, " ") != want.names || (err == nil) != (want.err == "") || err != nil && !strings.Contains(err.Error(), want.err) {
			t.Errorf("%s: got %q, %v; want %+v", path, names, err, want)
		}
	}
	names, err := listedNames(t, url+"/log-*/*", fetch.WithGlob())
	if err != nil || !slices.Equal(names, []string{"log-2/a"}) {
		t.Errorf("a pattern gave %q, %v", names, err)
	}
	for _, path := range []string{"/log-2", "/log-2/"} {
		info, err := newClient(t, fetch.Config{}).Stat(t.Context(), url+path)
		if err != nil || !info.Mode.IsDir() {
			t.Errorf("Stat of %s: got %+v, %v; want a folder", path, info, err)
		}
	}
}

func TestAKeyThatIsAlsoAPrefixFailsAlone(t *testing.T) {
	url := webtest.Start(t, webtest.Bucket{Keys: testfile.Tree{"a": "file", "a/b": "below", "c": "other"}}.ServeHTTP).URL
	counts, _ := tally(newClient(t, fetch.Config{}).Mirror(t.Context(), url+"/", t.TempDir()))
	if counts[fetch.Saved] != 2 || counts[fetch.Failed] != 1 {
		t.Errorf("got %v; want 2 saved and 1 failed", counts)
	}
}

func TestABucketsSignatureGoesToEachKeyAndIntoNoError(t *testing.T) {
	bucket := webtest.Bucket{Path: "/c", Keys: publicKeys}
	server := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("sig") != "top+secret" || r.FormValue("prefix") == "pub/sub/" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		bucket.ServeHTTP(w, r)
	})
	counts, err := tally(newClient(t, fetch.Config{}).Mirror(t.Context(), server.URL+"/c?restype=container&comp=list&sig=top%2Bsecret", t.TempDir()))
	wantError(t, err, fs.ErrPermission)
	if counts[fetch.Saved] != len(publicKeys)-1 || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v, %v", counts, err)
	}
}

func TestADocumentThatIsNoIndexIsRefused(t *testing.T) {
	const row = `{"name":"a","type":"file","mtime":"Mon, 02 Jan 2006 15:04:05 GMT","size":1}`
	const stuck = `<ListBucketResult><IsTruncated>true</IsTruncated><Contents><Key>a</Key></Contents></ListBucketResult>`
	for _, body := range []string{
		`[]`, `{}`, `[1]`, `[{"name":"a"}]`, `[` + row, `[` + row + `,{}]`, `[` + strings.Replace(row, `"a"`, `"../a"`, 1) + `]`,
		`<list/>`, `<list><item>a</item></list>`, `<feed/>`, `<ListAllMyBucketsResult/>`, stuck,
		`<EnumerationResults><Containers><Container><Name>c</Name></Container></Containers></EnumerationResults>`,
	} {
		mediaType := map[bool]string{true: "application/xml", false: "application/json"}[body[0] == '<']
		url := webtest.Start(t, reply(http.StatusOK, []byte(body), "Content-Type", mediaType)).URL
		if _, err := listedNames(t, url+"/pub/"); err == nil {
			t.Errorf("%s passed for an index", body)
		}
	}
	saved := webtest.Start(t, reply(http.StatusOK, []byte(stuck), "Content-Type", "application/xml")).URL
	_, err := listedNames(t, saved+"/listing.xml")
	wantError(t, err, fetch.ErrNotDir)
}
