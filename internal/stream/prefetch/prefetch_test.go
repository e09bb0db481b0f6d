package prefetch_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/dispatch/hostlimit"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/internal/stream/prefetch"
	"github.com/fetch/fetch/internal/testkit/scripted"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/schemes"
)

const rateLimit = 1 << 20 // bytes a second, on each connection

var (
	content = testfile.Random(1, 8<<20+5)
	v1      = scripted.Slow(rateLimit, scripted.File{Content: content, Version: "1"}.Serve)
)

func open(t *testing.T, handler schemes.Handler, connections int) *prefetch.Reader {
	u := scripted.URL("https://host/f")
	source := &stream.Source{Transfer: scripted.Dispatcher(handler).Transfer(u, &dispatch.Access{Home: u}), Blocks: new(stream.Blocks)}
	ctx, cancel := context.WithCancelCause(t.Context())
	first, err := source.Open(ctx, stream.Span{Admission: hostlimit.Paced})
	if err != nil {
		t.Fatal(err)
	}
	return prefetch.New(ctx, cancel, source, first, connections, scripted.Connections)
}

func TestWorkersOnlyAddSpeed(t *testing.T) {
	const alone = 10 * time.Second // a little more than one connection takes
	for name, c := range map[string]struct {
		connections int
		// later answers every request but the first.
		later  scripted.Reply
		within time.Duration
		want   error
	}{
		"four connections":    {4, v1, 4 * time.Second, nil},
		"as many as help":     {0, v1, 6 * time.Second, nil},
		"others are refused":  {4, scripted.Fail(fs.ErrPermission), alone, nil},
		"others get no range": {4, scripted.File{Content: content, Version: "1", NoRanges: true}.Serve, alone, nil},
		"others are cut":      {4, scripted.Cut(300<<10, v1), 2 * alone, nil},
		"another version":     {4, scripted.File{Content: make([]byte, len(content)), Version: "2"}.Serve, alone, schemes.ErrChanged},
	} {
		synctest.Test(t, func(t *testing.T) {
			r, began := open(t, scripted.New(v1, c.later), c.connections), time.Now()
			defer r.Close()
			got, err := io.ReadAll(r)
			isRight := bytes.HasPrefix(content, got) && (err != nil || len(got) == len(content))
			if !errors.Is(err, c.want) || !isRight || time.Since(began) > c.within {
				t.Errorf("%s: got %d bytes and %v, after %s", name, len(got), err, time.Since(began))
			}
		})
	}
}

func TestCloseInterruptsARead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := open(t, scripted.New(v1, scripted.Hang), 4)
		time.AfterFunc(5*time.Second, func() { r.Close() })
		if _, err := io.Copy(io.Discard, r); !errors.Is(err, fs.ErrClosed) {
			t.Errorf("got %v", err)
		}
	})
}
