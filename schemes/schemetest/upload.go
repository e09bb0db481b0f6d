package schemetest

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/fetch/fetch"
)

func (f *fixture) upload(t *testing.T) {
	const name = "new folder/up #1.bin"
	whole := f.files[large]
	for _, want := range [][]byte{whole, nil, whole[:1000]} {
		// The second reader has no known length.
		for _, r := range []io.Reader{bytes.NewReader(want), io.MultiReader(bytes.NewReader(want))} {
			result, err := f.client.Upload(t.Context(), f.url(name), r)
			if err != nil || result.Bytes != int64(len(want)) {
				t.Errorf("got %+v; want %d bytes", result, len(want))
			}
			f.holds(t, name, want)
		}
	}
	_, err := f.client.Copy(t.Context(), f.url(large), f.url("new folder/"))
	must(t, err)
	f.holds(t, "new folder/"+large, whole)
}

func (f *fixture) failedUpload(t *testing.T) {
	const name = "kept/old.txt"
	old := []byte("the old content")
	_, err := f.client.Upload(t.Context(), f.url(name), bytes.NewReader(old))
	must(t, err)
	for _, failure := range []error{errors.New("the source failed"), io.ErrUnexpectedEOF} {
		source := io.MultiReader(bytes.NewReader(f.files[large][:200_000]), iotest.ErrReader(failure))
		if _, err := f.client.Upload(t.Context(), f.url(name), source); !errors.Is(err, failure) {
			t.Errorf("got %v; want %v", err, failure)
		}
		f.holds(t, name, old)
	}
}

// source checks a handler that keeps the media type of a copy's source.
func (f *fixture) source(t *testing.T) {
	const name, sources, callers = "copies/typed", "application/x-source", "application/x-caller"
	const source, text = "data:" + sources + ",text", "text"
	hasType := func(want string) bool {
		info, err := f.client.Stat(t.Context(), f.url(name))
		return err == nil && strings.HasPrefix(info.MediaType, want)
	}
	_, err := f.client.Copy(t.Context(), source, f.url(name))
	if errors.Is(err, fetch.ErrBlocked) || errors.Is(err, fetch.ErrUnknownScheme) {
		t.Skip("the client may not open data URLs")
	}
	must(t, err)
	f.holds(t, name, []byte(text))
	if !hasType(sources) {
		t.Skip("the handler does not keep a source's media type")
	}
	_, err = f.client.Upload(t.Context(), f.url(name), strings.NewReader(text))
	must(t, err)
	if hasType(sources) {
		t.Error("an upload with no Source got the media type of an earlier one")
	}
	_, err = f.client.Copy(t.Context(), source, f.url(name), fetch.WithHeader("Content-Type", callers))
	must(t, err)
	if !hasType(callers) {
		t.Error("the caller's Content-Type did not win over Source.MediaType")
	}
}
