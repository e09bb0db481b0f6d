package resource_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"testing"
	"testing/synctest"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/holdback"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/internal/stream/resource"
	"github.com/fetch/fetch/internal/testkit/scripted"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/schemes"
)

var (
	content = testfile.Random(1, 1000)
	v1      = scripted.File{Content: content, Version: "1"}.Serve
	v2      = scripted.File{Content: content, Version: "2"}.Serve
)

func withDigestOf(hashed []byte) scripted.Reply {
	return func(ctx context.Context, req *schemes.Request) (*schemes.Response, error) {
		resp, err := v1(ctx, req)
		resp.Info.Digest = fmt.Sprintf("sha256:%x", sha256.Sum256(hashed))
		return resp, err
	}
}

type noChecksum struct{}

func (noChecksum) Reader(body io.Reader, length int64, finalCheck func() error) io.Reader {
	return holdback.NewReader(body, length, finalCheck)
}

func open(t *testing.T, o resource.Options, script ...scripted.Reply) *resource.Reader {
	u := scripted.URL("ftp://host/f")
	transfer := scripted.Dispatcher(scripted.New(script...)).Transfer(u, &dispatch.Access{Home: u})
	o.Verifier = noChecksum{}
	r, err := resource.Open(t.Context(), &stream.Source{Transfer: transfer, Blocks: new(stream.Blocks), AlwaysRevalidate: true}, o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	return r
}

func TestEveryWayOfReadingEndsInTheFinalChecks(t *testing.T) {
	for name, c := range map[string]struct {
		script []scripted.Reply
		offset int64
		want   error
	}{
		"unchanged":             {script: []scripted.Reply{v1}},
		"changed meanwhile":     {script: []scripted.Reply{v1, v2}, want: schemes.ErrChanged},
		"the right digest":      {script: []scripted.Reply{withDigestOf(content)}},
		"a wrong digest":        {script: []scripted.Reply{withDigestOf(nil)}, want: fault.ErrChecksum},
		"a change explains it":  {script: []scripted.Reply{withDigestOf(nil), v2}, want: schemes.ErrChanged},
		"a range has no digest": {script: []scripted.Reply{withDigestOf(content)}, offset: 10},
	} {
		for _, way := range []string{"Read", "WriteTo", "Tap"} {
			synctest.Test(t, func(t *testing.T) {
				var done int64
				r := open(t, resource.Options{Offset: c.offset, Progress: func(n, _ int64) { done = n }}, c.script...)
				var got, tapped bytes.Buffer
				reader, wholes := io.Reader(r), 0
				switch way {
				case "Read":
					reader = struct{ io.Reader }{r}
				case "Tap":
					r.Tap(&tapped, func(version.Stamp) { wholes++ }, func() {})
				}
				_, err := io.Copy(&got, reader)
				isRight := bytes.Equal(got.Bytes(), content[c.offset:]) && done == r.Length
				if !errors.Is(err, c.want) || err == nil && !isRight {
					t.Errorf("%s, by %s: got %d bytes, a progress of %d, and %v", name, way, got.Len(), done, err)
				}
				if way == "Tap" && ((wholes == 1) != (err == nil) || !bytes.Equal(tapped.Bytes(), got.Bytes())) {
					t.Errorf("%s: the tap got %d bytes, and was called %d times", name, tapped.Len(), wholes)
				}
			})
		}
	}
}

func TestReopenGivesTheSameVersionOrFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := open(t, resource.Options{}, v1, v1, v1, v2)
		again, err := r.Reopen(t.Context(), 400)
		if err != nil || !r.CanReopen() {
			t.Fatal(err, r.CanReopen())
		}
		defer again.Close()
		if got, err := io.ReadAll(again); err != nil || !bytes.Equal(got, content[400:]) {
			t.Errorf("got %d bytes and %v", len(got), err)
		}
		if _, err := r.Reopen(t.Context(), 400); !errors.Is(err, schemes.ErrChanged) {
			t.Errorf("after a change, got %v", err)
		}
		if open(t, resource.Options{}, scripted.File{Content: content}.Serve).CanReopen() || open(t, resource.Options{Offset: 1}, v1).CanReopen() {
			t.Error("a range, or a file with no version, can be reopened")
		}
	})
}
