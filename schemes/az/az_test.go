package az_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/mockstore"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/schemes/schemetest"
)

const key = "az://data/key"

var hello = []byte("hello")

func TestConformance(t *testing.T) {
	m := newMock(t)
	schemetest.Suite{
		Scheme: "az", Factory: m.withKey().New,
		Serve: func(t *testing.T, dir string) string {
			for name, content := range testfile.Read(t, dir) {
				m.put("suite/"+name, []byte(content))
			}
			return "az://data/suite/"
		},
		Stored: func(_ *testing.T, name string) []byte { return m.get("suite/" + name).data },
	}.Run(t)
}

func TestKeysAreLiteralAndSignedAsSent(t *testing.T) {
	m, c := start(t)
	for _, name := range append(mockstore.OddKeys, "encoded\uffff%41+") {
		stored := name + "/" + name
		err := c.Put("az://data/"+stored, []byte(name))
		if strings.Contains(stored+"/", "./") { // such a blob is refused, but one that is there can be read
			if !errors.Is(err, fs.ErrInvalid) || m.get(stored).data != nil {
				t.Errorf("%q: got %v", stored, err)
			}
			m.put(stored, []byte(name))
		} else {
			mockstore.Must(t, err)
		}
		if got := m.get(stored).data; string(got) != name {
			t.Errorf("%q holds %q", stored, got)
		}
		c.WantContent("az://data/"+stored, []byte(name))
		names, err := c.Names("az://data/"+name+"/", fetch.WithRecursion())
		if !slices.Contains(names, name) {
			t.Errorf("%q lists %q, %v", name, names, err)
		}
		mockstore.Must(t, c.Remove(t.Context(), "az://data/"+stored))
	}
}

func TestOnlyEncodedNamesAreUnescaped(t *testing.T) {
	m, c := start(t)
	for _, name := range []string{"%41", "%41\uffff", "d\uffff/a"} {
		m.put(name, nil)
	}
	c.WantNames("az://data/", []string{"%41", "%41\uffff", "d\uffff/"})
}

func TestImpossibleNamesAreNotSent(t *testing.T) {
	m, c := start(t)
	for _, url := range []string{"az://data/..", "az://data/.", `az://data/a\b`, "az://data:10000/key"} {
		mockstore.WantError(t, c.Remove(t.Context(), url), fs.ErrInvalid)
		mockstore.WantError(t, c.Put(url, hello), fs.ErrInvalid)
	}
	m.WantRequests(t, "", 0)
}

func TestStatOpenAndListAgree(t *testing.T) {
	m, c := start(t)
	m.store("key", hello, http.Header{"Content-Type": {"text/csv"}})
	described, err := c.Stat(t.Context(), key)
	mockstore.Must(t, err)
	opened, err := c.Open(t.Context(), key)
	mockstore.Must(t, err)
	defer opened.Close()
	infos := []fetch.Info{described, opened.Info()}
	for listed, err := range c.List(t.Context(), "az://data/") {
		mockstore.Must(t, err)
		infos = append(infos, listed)
	}
	for _, info := range infos {
		if info.Size != 5 || info.Version != "0x8D1" || !info.ModTime.Equal(testfile.Old) || info.MediaType != "text/csv" {
			t.Errorf("got %+v", info)
		}
	}
}

func TestAResumeIsPinnedToItsETag(t *testing.T) {
	m, c := start(t)
	content := testfile.Random(1, 100_000)
	m.store("key", content, http.Header{"Content-Encoding": {"gzip"}})
	m.InjectAt(1, "GET", mockstore.CutReply(func() {}))
	c.WantContent(key, content)
	if got := m.Requests("GET")[1].Header.Get("If-Match"); got != `"0x8D1"` {
		t.Errorf("If-Match is %q", got)
	}
}

func TestAReplacedBlobIsNeverMixed(t *testing.T) {
	old, fresh := testfile.Random(1, 3<<20), testfile.Random(2, 3<<20)
	m, c := start(t)
	replaceWhileRead := func() {
		m.put("key", old)
		m.InjectAt(1, "GET", mockstore.CutReply(func() { m.put("key", fresh) }))
	}
	replaceWhileRead()
	_, err := c.Read(key)
	mockstore.WantError(t, err, fetch.ErrChanged)
	for _, segments := range []int{1, 3} {
		replaceWhileRead()
		c.WantDownload(key, fresh, fetch.WithSegments(segments))
	}
}

func hierarchical(t *testing.T) *mockstore.Client {
	m, c := start(t)
	for _, folder := range []string{"d", "d/empty"} {
		m.store(folder, nil, http.Header{"X-Ms-Meta-Hdi_isfolder": {"true"}})
	}
	m.put("d.txt", hello) // it sorts between the folder's blob and its prefix
	m.put("d/key", hello)
	return c
}

func TestAFoldersBlobIsAFolder(t *testing.T) {
	c := hierarchical(t)
	c.WantNames("az://data/", []string{"d.txt", "d/"})
	c.WantNames("az://data/", []string{"d.txt", "d/", "d/empty/", "d/key"}, fetch.WithRecursion())
	for _, folder := range []string{"az://data/d", "az://data/d/", "az://data/d/empty", "az://data/d/empty/"} {
		if info, err := c.Stat(t.Context(), folder); err != nil || !info.Mode.IsDir() {
			t.Errorf("%s is %v, %v", folder, info.Mode, err)
		}
	}
	_, err := c.Read("az://data/d")
	mockstore.WantError(t, err, fetch.ErrIsDir)
	dir := t.TempDir()
	for result := range c.Mirror(t.Context(), "az://data/", dir) {
		mockstore.Must(t, result.Err)
	}
	testfile.Tree{"d.txt": "hello", "d/key": "hello"}.Check(t, dir)
}

func TestAnEmptyFolderOfAHierarchicalAccountExists(t *testing.T) {
	c := hierarchical(t)
	c.WantNames("az://data/d/empty/", nil)
	c.WantNames("az://data/d/empty", nil, fetch.WithRecursion())
	_, err := c.Names("az://data/d/missing/")
	mockstore.WantError(t, err, fs.ErrNotExist)
	_, err = c.Names("az://data/d/key/")
	mockstore.WantError(t, err, fs.ErrNotExist)
	_, err = c.Names("az://data/d/key")
	mockstore.WantError(t, err, fetch.ErrNotDir)
}

func TestAPageMayBeEmpty(t *testing.T) {
	m, c := start(t)
	m.put("d/key", hello)
	m.InjectAt(1, "comp=list", mockstore.Answer(http.StatusOK, "<EnumerationResults><Blobs/><NextMarker>YQ==</NextMarker></EnumerationResults>"))
	c.WantNames("az://data/d/", []string{"key"})
	m.WantRequests(t, "", 2)
}

func TestAnArchivedBlobIsDescribedAndNotRetried(t *testing.T) {
	m, c := start(t)
	m.store("key", hello, http.Header{"X-Ms-Access-Tier": {"Archive"}})
	_, err := c.Stat(t.Context(), key)
	mockstore.Must(t, err)
	_, err = c.Read(key)
	mockstore.WantError(t, err, nil, "BlobArchived", "rehydrated")
	m.WantRequests(t, "GET", 1)
}

func TestWhatIsMissingDoesNotExist(t *testing.T) {
	_, c := start(t)
	for url, reason := range map[string]string{key: "BlobNotFound", "az://none/key": "ContainerNotFound"} {
		_, err := c.Read(url)
		mockstore.WantError(t, err, fs.ErrNotExist, reason+": The reason")
		_, err = c.Stat(t.Context(), url)
		mockstore.WantError(t, err, fs.ErrNotExist, reason)
		mockstore.WantError(t, c.Remove(t.Context(), url), fs.ErrNotExist, reason)
	}
	mockstore.WantError(t, c.Put("az://none/key", hello), fs.ErrNotExist, "ContainerNotFound")
}

func TestRefusalsKeepTheirMeaning(t *testing.T) {
	for _, test := range []struct {
		status       int
		code, detail string
		kind         error
		says         string
	}{
		{403, "AuthenticationFailed", "The MAC signature found", schemes.ErrLogin, "came from the scheme's Config"},
		{403, "AuthenticationFailed", "Request date header too old: 'Fri, 04 Oct 2019 18:02:12 GMT'", schemes.ErrLogin, "clock"},
		{403, "AuthenticationFailed", "Signature not valid in the specified time frame: Start [", schemes.ErrLogin, "expired"},
		{403, "AuthenticationFailed", "Signed expiry time [Thu] must be after signed start time [Fri]", schemes.ErrLogin, "expired"},
		{403, "AuthorizationPermissionMismatch", "", fs.ErrPermission, "came from the scheme's Config"},
		{409, "PublicAccessNotPermitted", "", fs.ErrPermission, ""},
		{409, "DirectoryIsNotEmpty", "", fs.ErrExist, ""},
		{409, "SnapshotsPresent", "", nil, ""},
		{503, "ServerBusy", "", nil, "attempts"},
	} {
		t.Run(test.code, func(t *testing.T) {
			m, c := start(t)
			m.Inject(refusing(test.status, test.code, test.detail))
			_, readErr := c.Read(key)
			_, statErr := c.Stat(t.Context(), key)
			_, listErr := c.Names("az://data/")
			for _, err := range []error{readErr, statErr, listErr, c.Put(key, hello)} {
				mockstore.WantError(t, err, test.kind, fmt.Sprint(test.status), test.code, test.says)
				if strings.Contains(err.Error(), "RequestId") || test.detail != "" && strings.Contains(err.Error(), test.detail) {
					t.Errorf("%q quotes too much", err)
				}
			}
		})
	}
}

func TestTheCallersVersionOfTheAPIIsKept(t *testing.T) {
	m, c := start(t)
	mockstore.Must(t, c.Put(key, hello, fetch.WithHeader("x-ms-version", "2019-12-12")))
	if got := m.Requests("PUT")[0].Header.Get("X-Ms-Version"); got != "2019-12-12" {
		t.Errorf("asked for %s", got)
	}
}

func TestTheStoresSumJudgesADownload(t *testing.T) {
	m, c := start(t)
	m.store("key", []byte("jello"), http.Header{"Content-Md5": {md5Of(hello)}})
	_, err := c.Read(key)
	mockstore.WantError(t, err, fetch.ErrChecksum)
}
