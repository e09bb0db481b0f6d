package remotefs

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

func noTraits(*uri.URL) schemes.Traits { return schemes.Traits{} }

// openOne opens a file whose server calls open for each request.
func openOne(t *testing.T, open func() *Body) io.ReadSeeker {
	base, _ := uri.Parse("ftp://host/")
	remote := Remote{
		Open:   func(context.Context, *uri.URL) (*Body, error) { return open(), nil },
		Traits: noTraits,
	}
	file, err := New(t.Context(), remote, base).Open("a")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return file.(io.ReadSeeker)
}

func bodyOf(r io.Reader) *Body {
	u, _ := uri.Parse("ftp://host/a")
	return &Body{ReadCloser: io.NopCloser(r), Info: schemes.Info{URL: u, Size: -1}, Length: -1}
}

func TestASeekBackNeverMixesVersions(t *testing.T) {
	first := strings.Repeat("x", chunkSize+maxBufferedStart)
	for name, c := range map[string]struct {
		second string
		err    error
	}{
		"the same":       {first, nil},
		"another start":  {"y" + first[1:], schemes.ErrChanged},
		"another end":    {first[1:] + "y", schemes.ErrChanged},
		"a shorter file": {first[1:], schemes.ErrChanged},
		"a longer file":  {first + "y", schemes.ErrChanged},
	} {
		content := first
		file := openOne(t, func() *Body { return bodyOf(strings.NewReader(content)) })
		_, _ = io.Copy(io.Discard, file)
		content = c.second
		_, _ = file.Seek(0, io.SeekStart)
		if got, err := io.ReadAll(file); !errors.Is(err, c.err) || !strings.HasPrefix(first, string(got)) {
			t.Errorf("%s: got %d bytes and %v", name, len(got), err)
		}
	}
}

func TestSniffingTheStartNeedsNoSecondRequest(t *testing.T) {
	content, requests := strings.Repeat("x", 2*maxBufferedStart), 0
	file := openOne(t, func() *Body {
		requests++
		return bodyOf(strings.NewReader(content))
	})
	_, _ = file.Read(make([]byte, 512))
	_, _ = file.Seek(0, io.SeekStart)
	if got, err := io.ReadAll(file); string(got) != content || requests != 1 {
		t.Errorf("got %d bytes and %v, in %d requests", len(got), err, requests)
	}
}

func TestAReadAfterASeekWaitsForTheChecksum(t *testing.T) {
	mismatch := errors.New("mismatch")
	file := openOne(t, func() *Body {
		body := bodyOf(io.MultiReader(strings.NewReader("wrong"), iotest.ErrReader(mismatch)))
		body.HasChecksum = true
		return body
	})
	_, _ = file.Seek(1, io.SeekStart)
	if n, err := file.Read(make([]byte, 1)); n != 0 || !errors.Is(err, mismatch) {
		t.Errorf("got %d bytes and %v", n, err)
	}
}

func TestAPathCannotLeaveTheBase(t *testing.T) {
	base, _ := uri.Parse("ftp://host/d/")
	for _, name := range []string{"../a", "/a", "a//b", ""} {
		if _, err := New(t.Context(), Remote{Traits: noTraits}, base).Open(name); !errors.Is(err, fs.ErrInvalid) {
			t.Errorf("%q: got %v", name, err)
		}
	}
}
