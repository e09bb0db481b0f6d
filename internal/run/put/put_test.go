package put_test

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/run/put"
	"github.com/fetch/fetch/internal/testkit/remotetest"
	"github.com/fetch/fetch/internal/testkit/scripted"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// server gives each path as its own content, and stores uploads in one folder. It may ignore letter case.
type server struct {
	foldsCase bool
	mu        sync.Mutex
	files     map[string]string
}

func (s *server) Open(ctx context.Context, req *schemes.Request) (*schemes.Response, error) {
	if strings.HasPrefix(req.URL.Path(), "/to/") || req.URL.Path() == "/gone" {
		return nil, fs.ErrNotExist
	}
	return scripted.File{Content: []byte(req.URL.Path())}.Serve(ctx, req)
}

func (s *server) Upload(_ context.Context, req *schemes.UploadRequest) error {
	content, err := io.ReadAll(req.Body)
	name := path.Base(req.URL.Path())
	if s.foldsCase {
		name = strings.ToLower(name)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files[name] = string(content)
	return err
}

func (s *server) List(_ context.Context, req *schemes.Request) (*schemes.Listing, error) {
	listing := new(schemes.Listing)
	for name := range s.files {
		listing.Entries = append(listing.Entries, schemes.Info{URL: req.URL.Join(name), Name: name})
	}
	return listing, nil
}

func TestAll(t *testing.T) {
	for name, c := range map[string]struct {
		sources   []string
		foldsCase bool
		wantFiles int
		wantErr   error
	}{
		"two files":                {sources: []string{"/a", "/b"}, wantFiles: 2},
		"a failure stops nothing":  {sources: []string{"/gone", "/b"}, wantFiles: 1, wantErr: fs.ErrNotExist},
		"one name, twice":          {sources: []string{"/x/a", "/b", "/y/a"}, wantErr: fs.ErrExist},
		"similar names":            {sources: []string{"/a", "/A"}, wantFiles: 2},
		"that the target confuses": {sources: []string{"/a", "/A"}, foldsCase: true, wantFiles: 1, wantErr: fs.ErrExist},
	} {
		s := &server{foldsCase: c.foldsCase, files: map[string]string{}}
		var sources []*uri.URL
		for _, path := range c.sources {
			sources = append(sources, scripted.URL("ftp://host"+path))
		}
		var err error
		for result := range put.All(t.Context(), remotetest.Handle(s, options.Options{}), sources, scripted.URL("ftp://host/to/")) {
			err = cmp.Or(err, result.Err)
		}
		if !errors.Is(err, c.wantErr) || len(s.files) != c.wantFiles {
			t.Errorf("%s: got %v, and stored %v", name, err, s.files)
		}
	}
}
