package integration

import (
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/ftptest"
	"github.com/fetch/fetch/internal/testkit/s3test"
	"github.com/fetch/fetch/internal/testkit/sftptest"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
	"github.com/fetch/fetch/schemes/sftp"
)

// The kinds of folder that a sync is tried on. A plain FTP server lists only minutes, and sets no times.
var (
	targetKinds = []string{"local", "ftp", "plain ftp", "sftp", "webdav", "s3"}
	sourceKinds = append([]string{"index"}, targetKinds...)
)

// folder is one side of a sync, which the test also reaches behind its server's back.
type folder struct {
	testing.TB
	url string
	// dir is empty for a folder in the bucket, which is at prefix.
	dir, prefix string
	bucket      *s3test.Server
}

func (f *folder) read() testfile.Tree {
	if f.bucket != nil {
		return f.bucket.Texts(f.prefix)
	}
	return testfile.Read(f, f.dir)
}

func (f *folder) write(name, content string, modTime time.Time) {
	if f.bucket != nil {
		f.bucket.Store(f.prefix+name, s3test.Object{Data: []byte(content), ModTime: modTime})
		return
	}
	testfile.Tree{name: content}.Write(f, f.dir)
	must(f, os.Chtimes(filepath.Join(f.dir, name), modTime, modTime))
}

func (f *folder) load(files testfile.Tree) *folder {
	for name, content := range files {
		f.write(name, content, testfile.Old)
	}
	return f
}

// remove takes away a file, or a folder with all in it.
func (f *folder) remove(name string) {
	if f.bucket == nil {
		must(f, os.RemoveAll(filepath.Join(f.dir, name)))
		return
	}
	for key := range f.read() {
		if key == name || strings.HasPrefix(key, name+"/") {
			f.bucket.Discard(f.prefix + key)
		}
	}
}

// world has the servers of one test, whose requests all pass through one faultInjector.
type world struct {
	*trial
	faults *faultInjector
	// cacheDir has the state of its syncs.
	cacheDir string
	sshDir   string
	ssh      *sftptest.Server
}

func newWorld(t *testing.T, seed int) *world {
	tr := &trial{T: t, random: rand.New(rand.NewPCG(uint64(seed), 2)), timeout: longTimeout}
	return &world{trial: tr, cacheDir: t.TempDir(), faults: &faultInjector{random: rand.New(rand.NewPCG(uint64(seed), 3))}}
}

func (w *world) newFolder(kind, name string) *folder {
	root := w.TempDir()
	f := &folder{TB: w.T, dir: filepath.Join(root, name)}
	must(w, os.Mkdir(f.dir, 0o755))
	switch kind {
	case "local":
		f.url = f.dir
	case "ftp", "plain ftp":
		f.url = startFTP(w, nil, ftptest.Config{Root: root, MLSD: kind == "ftp", MFMT: kind == "ftp", Script: w.faults.ftp}).URL + name
	case "sftp":
		if w.ssh == nil {
			w.ssh = sftptest.Gateway{Request: w.faults.sftp}.Start(w, root)
			w.sshDir = w.ssh.Dir
		}
		f.url = sftpURL(w.ssh, "/"+strings.TrimPrefix(filepath.ToSlash(f.dir), "/"))
	case "webdav":
		f.url = webtest.Start(w, w.faults.http(webtest.DAV(root))).URL + "/" + name
	case "index":
		f.url = webtest.Start(w, w.faults.http(webtest.Folder(root))).URL + "/" + name
	case "s3":
		w.startPlainBucket()
		f.url, f.dir, f.prefix, f.bucket = "s3://data/"+name, "", name+"/", w.bucket
	}
	return f
}

func (w *world) startPlainBucket() {
	if w.bucket != nil {
		return
	}
	w.bucket = s3test.Start(w, s3test.Config{PageSize: 4})
	w.bucket.Intercept(func(response http.ResponseWriter, r *s3test.Request) {
		serve := func(response http.ResponseWriter, _ *http.Request) { w.bucket.Serve(response, r) }
		w.faults.http(serve)(response, r.Request)
	})
}

func (w *world) client(attempts int) *fetch.Client {
	registry := fetch.NewRegistry()
	must(w, registry.Register("sftp", sftp.Config{Dir: w.sshDir, NoAgent: true}.New))
	if w.bucket != nil {
		must(w, registry.Register("s3", w.bucketConfig().New))
	}
	return newClient(w, fetch.Config{Registry: registry, Attempts: attempts, StallTimeout: longTimeout, CacheDir: w.cacheDir})
}

// faultInjector counts requests, and makes some fail.
type faultInjector struct {
	// serving is held by each HTTP request, so that a test can wait for the last.
	serving sync.RWMutex

	// mu guards the rest.
	mu     sync.Mutex
	random *rand.Rand
	faultRules
	// requests counts all since the rules were set, and transfers those that read or write a file.
	requests, transfers int
}

type faultRules struct {
	// oneIn, if not 0, is how rare a fault is.
	oneIn int
	// interrupt, if not nil, is called at the request interruptAt.
	interrupt   func()
	interruptAt int
	closed      bool
}

// set returns the counts under the rules before.
func (g *faultInjector) set(rules faultRules) (requests, transfers int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	requests, transfers = g.requests, g.transfers
	g.faultRules, g.requests, g.transfers = rules, 0, 0
	return requests, transfers
}

// drain drops or waits for the last requests of a run that has ended.
func (g *faultInjector) drain() {
	g.set(faultRules{closed: true})
	time.Sleep(100 * time.Millisecond)
	g.serving.Lock()
	defer g.serving.Unlock()
	g.set(faultRules{})
}

type requestAction int

const (
	passes requestAction = iota
	isRefused
	isDropped
	// losesReply means that the server does what was asked, but the client gets no reply.
	losesReply
)

func (g *faultInjector) admit(isTransfer bool) requestAction {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.requests++
	if isTransfer {
		g.transfers++
	}
	if g.interrupt != nil && g.requests == g.interruptAt {
		g.interrupt()
	}
	switch {
	case g.closed:
		return isDropped
	case g.oneIn == 0 || g.random.IntN(g.oneIn) > 0:
		return passes
	}
	return isRefused + requestAction(g.random.IntN(3))
}

func (g *faultInjector) http(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		g.serving.RLock()
		defer g.serving.RUnlock()
		isListing := strings.HasSuffix(r.URL.Path, "/") || r.URL.Query().Has("list-type")
		isConditional := r.Header.Get("If-None-Match")+r.Header.Get("If-Modified-Since") != ""
		switch g.admit(r.Method == http.MethodPut || r.Method == http.MethodGet && !isListing && !isConditional) {
		case passes:
			next(w, r)
		case isRefused:
			w.WriteHeader(http.StatusInternalServerError)
		case isDropped:
			hangUp(w, r)
		case losesReply:
			next(webtest.Cut(w, 3), r)
			hangUp(w, r)
		}
	}
}

func (g *faultInjector) ftp(s *ftptest.Session, verb, _ string) bool {
	switch g.admit(verb == "RETR" || verb == "STOR") {
	case passes:
		return false
	case isRefused:
		return s.Reply("451 Local error.")
	}
	s.Hangup()
	return true
}

func (g *faultInjector) sftp(kind byte) int {
	switch g.admit(kind == sftptest.Open) {
	case passes:
		return sftptest.Pass
	case isRefused:
		return sftptest.Failure
	}
	return sftptest.Hangup
}
