// Package schemetest checks that a handler which serves files keeps the contract
// of package schemes, by using it through a client as a program would.
//
//	schemetest.Suite{
//		Scheme:  "store",
//		Factory: store.Config{}.New,
//		Serve:   func(t *testing.T, dir string) string { return startServer(t, dir) },
//	}.Run(t)
package schemetest

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Suite describes a handler, and the server behind it. Listing and uploading
// are checked if the handler offers them.
type Suite struct {
	// Serve makes the local folder dir available, and returns its URL. The
	// server stops when t ends.
	Serve func(t *testing.T, dir string) (url string)

	// Factory, if not nil, is registered as Scheme. A built-in scheme needs neither.
	Scheme  string
	Factory schemes.Factory

	// Config is the client's, for what the server needs, such as trusted roots.
	Config fetch.Config

	// NoRanges says that reading cannot start at an offset.
	NoRanges bool
	// NoTimes says that files have neither a version nor a time.
	NoTimes bool
	// NoUpload says that the server refuses what the handler offers.
	NoUpload bool
}

// large is the file that is big enough to be split.
const large = "large.bin"

// fixture is a running server, with the files that it has.
type fixture struct {
	Suite
	client  *fetch.Client
	dir     string
	base    *uri.URL
	files   map[string][]byte
	modTime time.Time
}

// Run runs the checks as subtests.
func (s Suite) Run(t *testing.T) {
	f := s.start(t)
	scheme := f.client.Schemes()[slices.IndexFunc(f.client.Schemes(), func(s fetch.Scheme) bool { return s.Name == f.base.Scheme() })]
	for _, check := range []struct {
		name    string
		applies bool
		run     func(*testing.T)
	}{
		{"Open", true, f.open},
		{"Stat", true, f.stat},
		{"Missing", true, f.missing},
		{"Range", true, f.ranges},
		{"EarlyClose", true, f.earlyClose},
		{"Cancel", true, f.cancel},
		{"Concurrent", true, f.concurrent},
		{"Download", true, f.download},
		{"Segments", true, f.segments},
		{"Resume", true, f.resume},
		{"ReaderAt", true, f.readerAt},
		{"List", scheme.List, f.list},
		{"FS", scheme.List, f.fs},
		{"Mirror", scheme.List, f.mirror},
		{"Upload", scheme.Upload && !s.NoUpload, f.upload},
		{"FailedUpload", scheme.Upload && !s.NoUpload, f.failedUpload},
	} {
		if check.applies {
			t.Run(check.name, check.run)
		}
	}
}

func (s Suite) start(t *testing.T) *fixture {
	f := &fixture{Suite: s, dir: t.TempDir(), files: map[string][]byte{}, modTime: time.Date(2020, 2, 3, 4, 5, 6, 0, time.UTC)}
	random := rand.NewChaCha8([32]byte{})
	for name, size := range map[string]int{
		large: 5<<20 + 17, "tree/a.txt": 1000, "tree/empty": 0, "tree/a b+c.txt": 10, "tree/100%.txt": 11, "tree/#1;x=y&z.txt": 12,
		"tree/grüße.txt": 13, "tree/-la": 14, "tree/[2024] x/b.bin": 70_000, "tree/sub/deep/c.txt": 15,
	} {
		f.files[name] = make([]byte, size)
		_, _ = random.Read(f.files[name])
		path := filepath.Join(f.dir, filepath.FromSlash(name))
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, f.files[name], 0o644))
		must(t, os.Chtimes(path, f.modTime, f.modTime))
	}
	var err error
	f.base, err = uri.Parse(s.Serve(t, f.dir))
	must(t, err)
	if s.Factory != nil {
		s.Config.Registry = fetch.NewRegistry()
		must(t, s.Config.Registry.Register(s.Scheme, s.Factory))
	}
	if s.Config.Proxy == "" {
		s.Config.Proxy = "direct"
	}
	f.client, err = fetch.New(s.Config)
	must(t, err)
	t.Cleanup(func() { f.client.Close() })
	return f
}

func (f *fixture) url(name string) string { return f.base.Join(strings.Split(name, "/")...).String() }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same(t *testing.T, what string, got, want []byte, err error) {
	t.Helper()
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("%s: got %d bytes and the error %v; want the %d that are stored", what, len(got), err, len(want))
	}
}

func sameFile(t *testing.T, path string, want []byte) {
	t.Helper()
	got, err := os.ReadFile(path)
	same(t, path, got, want, err)
}
