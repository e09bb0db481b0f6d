package schemetest

import (
	"errors"
	"io/fs"
	"path"
	"strings"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/schemes"
)

func (f *fixture) steadyTraits(t *testing.T) {
	if now := f.handler.(schemes.Describer).Traits(); now != f.traits {
		t.Errorf("got %+v at first, and %+v now", f.traits, now)
	}
}

// literalPaths asks for keys that would be tree/a.txt, if they were read as a URL's path.
func (f *fixture) literalPaths(t *testing.T) {
	keys := []string{"tree/%61.txt", "tree/a.txt?x", "tree/a.txt#x"}
	if !f.TidiesKeys {
		keys = append(keys, "tree/sub/../a.txt", "tree/./a.txt", "tree//a.txt")
	}
	for _, key := range keys {
		_, openErr := f.read(t, key)
		_, statErr := f.client.Stat(t.Context(), f.url(key))
		if openErr == nil || statErr == nil {
			t.Errorf("there is no key %s, but Open and Stat gave the errors %v and %v", key, openErr, statErr)
		}
	}
}

func (f *fixture) literalUpload(t *testing.T) {
	for _, key := range []string{"keys/%41 +.txt", "keys/a?b=c#d"} {
		_, err := f.client.Upload(t.Context(), f.url(key), strings.NewReader(key))
		must(t, err)
		f.holds(t, key, []byte(key))
		f.gives(t, key, []byte(key))
	}
	if f.TidiesKeys {
		return
	}
	// A store may refuse these, but must not take them for others.
	for _, key := range []string{"keys/up/../one", "keys//two", "keys/./three"} {
		_, err := f.client.Upload(t.Context(), f.url(key), strings.NewReader(key))
		if err == nil {
			f.gives(t, key, []byte(key))
		}
		f.lacks(t, path.Clean(key))
	}
}

func (f *fixture) noFolders(t *testing.T) {
	for _, prefix := range []string{"tree", "tree/", "tree/sub", "tree/sub/deep/"} {
		info, statErr := f.client.Stat(t.Context(), f.url(prefix))
		_, openErr := f.read(t, prefix)
		if !info.Mode.IsDir() || !errors.Is(openErr, fetch.ErrIsDir) {
			t.Errorf("%s: Stat gave the mode %v and the error %v, and Open %v; want a folder", prefix, info.Mode, statErr, openErr)
		}
	}
	// Keys start with these too, but not up to a slash.
	for _, name := range []string{"tre", "tree/su", "tree/a"} {
		f.lacks(t, name)
		f.failsToList(t, name, fs.ErrNotExist)
	}
}
