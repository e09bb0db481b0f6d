package archive_test

import (
	"errors"
	"io"
	"io/fs"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/archive"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
)

func serveOnce(t *testing.T, content []byte) string {
	var used atomic.Bool
	return webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		if used.Swap(true) {
			w.WriteHeader(http.StatusGone)
			return
		}
		webtest.Content(content, `"v1"`)(w, r)
	}).URL
}

func TestMembersComeFromOneReading(t *testing.T) {
	members := []string{"a/x=1", "filler=" + string(testfile.Random(1, 1<<20)), "b/y=2"}
	names := []string{"b/y", "a/x", "./b/y", "a/x"}
	u := newUnpacker(t, archive.Unpacker{})
	for _, content := range [][]byte{tarOf(members...), zipOf(members...)} {
		var got strings.Builder
		n, err := u.CopyMembers(t.Context(), serveOnce(t, content), names, &got)
		if err != nil || n != 2 || got.String() != "12" {
			t.Errorf("got %q, %d, %v", got.String(), n, err)
		}
		dir := filepath.Join(t.TempDir(), "new")
		result, err := u.SaveMembers(t.Context(), serveOnce(t, content), names, dir)
		if err != nil || result.Status != fetch.Saved || result.Path != dir || result.Size != 2 {
			t.Errorf("got %+v", result)
		}
		testfile.Tree{"x": "1", "y": "2"}.Check(t, dir)
	}
}

func TestMembersFailTogether(t *testing.T) {
	u, url := newUnpacker(t, archive.Unpacker{}), serve(t, tarOf("x=1", "d/"))
	for want, names := range map[error][]string{fs.ErrNotExist: {"x", "none"}, fs.ErrInvalid: {"x", "d"}} {
		n, err := u.CopyMembers(t.Context(), url, names, io.Discard)
		if n > 0 || !errors.Is(err, want) {
			t.Errorf("copying %q gave %d bytes, %v", names, n, err)
		}
		dir := t.TempDir()
		if _, err := u.SaveMembers(t.Context(), url, names, dir); !errors.Is(err, want) {
			t.Errorf("saving %q gave %v", names, err)
		}
		testfile.Tree{}.Check(t, dir)
	}
}

func TestMembersWithOneBaseNameAreRefused(t *testing.T) {
	u := newUnpacker(t, archive.Unpacker{})
	url, dir := serveOnce(t, tarOf("a/x=1", "b/x=2")), t.TempDir()
	names := []string{"a/x", "b/x"}
	_, err := u.SaveMembers(t.Context(), url, names, dir, fetch.WithIfExists(fetch.Overwrite))
	if !errors.Is(err, fs.ErrExist) || !strings.Contains(err.Error(), "a/x and b/x") {
		t.Errorf("got %v", err)
	}
	testfile.Tree{}.Check(t, dir)
	if _, err := u.CopyMembers(t.Context(), url, names, io.Discard); err != nil {
		t.Errorf("the refusal spent the link: %v", err)
	}
}

func TestNoMembersAreRefused(t *testing.T) {
	u, url := newUnpacker(t, archive.Unpacker{}), serve(t, tarOf("x=1"))
	_, copyErr := u.CopyMembers(t.Context(), url, nil, io.Discard)
	_, saveErr := u.SaveMembers(t.Context(), url, nil, t.TempDir())
	if !errors.Is(copyErr, fs.ErrInvalid) || !errors.Is(saveErr, fs.ErrInvalid) {
		t.Errorf("got %v and %v", copyErr, saveErr)
	}
}

func TestFiltersAreRefused(t *testing.T) {
	u, url := newUnpacker(t, archive.Unpacker{}), serve(t, tarOf("x=1"))
	for name, c := range map[string]struct {
		options []fetch.Option
		want    error
	}{
		"include":     {[]fetch.Option{fetch.WithInclude("y")}, fs.ErrInvalid},
		"exclude":     {[]fetch.Option{fetch.WithExclude("x")}, fs.ErrInvalid},
		"a dry run":   {[]fetch.Option{fetch.WithExclude("x"), fetch.WithDryRun()}, fs.ErrInvalid},
		"no patterns": {[]fetch.Option{fetch.WithInclude(), fetch.WithExclude()}, nil},
	} {
		ctx, dir := t.Context(), t.TempDir()
		errs := map[string]error{}
		_, errs["Extract"] = u.Extract(ctx, url, dir, c.options...)
		_, errs["SaveMember"] = u.SaveMember(ctx, url, "x", dir+"/", c.options...)
		_, errs["SaveMembers"] = u.SaveMembers(ctx, url, []string{"x"}, dir, c.options...)
		_, errs["CopyMember"] = u.CopyMember(ctx, url, "x", io.Discard, c.options...)
		_, errs["CopyMembers"] = u.CopyMembers(ctx, url, []string{"x"}, io.Discard, c.options...)
		for _, err := range u.List(ctx, url, c.options...) {
			errs["List"] = err
		}
		for method, err := range errs {
			if !errors.Is(err, c.want) {
				t.Errorf("%s: %s gave %v", name, method, err)
			}
		}
	}
}
