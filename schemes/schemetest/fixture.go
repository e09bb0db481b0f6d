package schemetest

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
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

// large is the file that is big enough to be split.
const large = "large.bin"

// fixture is a running server, with the files that it has.
type fixture struct {
	Suite
	client *fetch.Client
	scheme fetch.Scheme
	// handler is nil without a Factory.
	handler schemes.Handler
	traits  schemes.Traits

	// served is the URL of dir as Serve gave it, and base is that parsed.
	dir, served string
	base        *uri.URL
	// files are those that no check changes.
	files   map[string][]byte
	modTime time.Time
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
		f.write(t, name, f.files[name])
	}
	for _, name := range disposableFiles {
		f.write(t, disposableDir+name, []byte(name))
	}
	served := s.Serve(t, f.dir)
	f.connect(t)
	f.locate(t, served)
	return f
}

func (f *fixture) write(t *testing.T, name string, content []byte) {
	path := filepath.Join(f.dir, filepath.FromSlash(name))
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, content, 0o644))
	must(t, os.Chtimes(path, f.modTime, f.modTime))
}

// connect makes the client, and keeps the handler that Factory gives it.
func (f *fixture) connect(t *testing.T) {
	config := f.Config
	if f.Factory != nil {
		config.Registry = fetch.NewRegistry()
		must(t, config.Registry.Register(f.Scheme, func(env *schemes.Env) (_ schemes.Handler, err error) {
			f.handler, err = f.Factory(env)
			return f.handler, err
		}))
	}
	f.client = newClient(t, config)
	if describer, ok := f.handler.(schemes.Describer); ok {
		f.traits = describer.Traits()
	}
}

func newClient(t *testing.T, config fetch.Config) *fetch.Client {
	config.Proxy = cmp.Or(config.Proxy, "direct")
	client, err := fetch.New(config)
	must(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

// locate takes the URL that Serve gave.
func (f *fixture) locate(t *testing.T, served string) {
	var err error
	f.served = served
	f.base, err = uri.Parse(served)
	must(t, err)
	known := f.client.Schemes()
	i := slices.IndexFunc(known, func(s fetch.Scheme) bool { return s.Name == f.base.Scheme() })
	if i < 0 {
		t.Fatalf("Serve gave a URL of the scheme %s, which has no handler", f.base.Scheme())
	}
	f.scheme = known[i]
}

func (f *fixture) uploads() bool { return f.scheme.Upload && !f.NoUpload }

func (f *fixture) url(name string) string {
	if f.traits.LiteralPaths {
		return strings.TrimSuffix(f.served, "/") + "/" + name
	}
	return f.base.Join(strings.Split(name, "/")...).String()
}

// holds checks what the server has under a name, without asking the handler.
func (f *fixture) holds(t *testing.T, name string, want []byte) {
	t.Helper()
	if f.Stored == nil {
		sameFile(t, filepath.Join(f.dir, filepath.FromSlash(name)), want)
		return
	}
	same(t, name, f.Stored(t, name), want, nil)
}

// gives checks what the handler has under a name.
func (f *fixture) gives(t *testing.T, name string, want []byte) {
	t.Helper()
	got, err := f.read(t, name)
	same(t, name, got, want, err)
}

func (f *fixture) lacks(t *testing.T, name string) {
	t.Helper()
	_, err := f.client.Stat(t.Context(), f.url(name))
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Stat of %s: got %v; want fs.ErrNotExist", name, err)
	}
}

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

// stubHandler replaces the handler in a second client. It gets the requests that the
// handler would, with their logins, and its responses are checked as the handler's are.
type stubHandler struct {
	schemes.HandlerFunc
	traits schemes.Traits
}

func (s stubHandler) Traits() schemes.Traits { return s.traits }

// readFrom reads name to its end, with open in place of the handler.
func (f *fixture) readFrom(t *testing.T, open schemes.HandlerFunc, name string) error {
	config := f.Config
	config.Registry = fetch.NewRegistry()
	must(t, config.Registry.Register(f.scheme.Name, func(*schemes.Env) (schemes.Handler, error) {
		return stubHandler{open, f.traits}, nil
	}))
	r, err := newClient(t, config).Open(t.Context(), f.url(name))
	if err != nil {
		return err
	}
	defer r.Close()
	_, err = r.WriteTo(io.Discard)
	return err
}
