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

	"github.com/fetch/fetch/internal/base/link"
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
	return openIn(t, new(stream.Blocks), handler, connections)
}

func openIn(t *testing.T, blocks *stream.Blocks, handler schemes.Handler, connections int) *prefetch.Reader {
	u := scripted.URL("https://host/f")
	source := &stream.Source{Transfer: scripted.Dispatcher(handler).Transfer(u, &dispatch.Access{Home: u}), Blocks: blocks}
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

// linkedBody is a body that tells of its link.
type linkedBody struct {
	io.ReadCloser
	link link.Info
}

func (b linkedBody) Link() link.Info { return b.link }

// fastServer serves a large file at 40 MiB a second on each connection.
func fastServer(file []byte, server link.Info) *scripted.Handler {
	serve := scripted.Slow(40<<20, scripted.File{Content: file, Version: "1"}.Serve)
	return scripted.New(func(ctx context.Context, req *schemes.Request) (*schemes.Response, error) {
		resp, err := serve(ctx, req)
		if err == nil {
			resp.Body = linkedBody{resp.Body, server}
		}
		return resp, err
	})
}

func TestRequestsAreMadeOnlyWhereTheyPay(t *testing.T) {
	const size, step = 72 << 20, 2 << 20
	file := testfile.Random(2, size)
	far := link.Info{Latency: 20 * time.Millisecond, Closes: true}
	for name, c := range map[string]struct {
		read int
		// pause is the reader's, after each step.
		pause        time.Duration
		fewest, most int
	}{
		"a fast reader":      {size, 0, scripted.Connections, 8},
		"a slow reader":      {size, time.Second, 1, 1},
		"one that ends soon": {step, 0, 1, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			server := fastServer(file, far)
			r, got := open(t, server, 0), make([]byte, step)
			defer r.Close()
			r.Widen()
			for at := 0; at < c.read; at += step {
				if _, err := io.ReadFull(r, got); err != nil || !bytes.Equal(got, file[at:at+step]) {
					t.Fatalf("%s: got wrong bytes or %v at %d", name, err, at)
				}
				time.Sleep(c.pause)
			}
			if made := len(server.Requests()); made < c.fewest || made > c.most {
				t.Errorf("%s: got %d requests; want %d to %d", name, made, c.fewest, c.most)
			}
		})
	}
}

func TestReadersShareTheClientsMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		blocks, server := new(stream.Blocks), scripted.New(v1)
		blocks.ReserveAhead(stream.MaxAhead)
		got, err := io.ReadAll(openIn(t, blocks, server, 4))
		if err != nil || !bytes.Equal(got, content) || len(server.Requests()) != 1 {
			t.Errorf("with none left: got %d bytes and %v, by %d requests", len(got), err, len(server.Requests()))
		}
		blocks.ReleaseAhead(stream.MaxAhead)

		r := openIn(t, blocks, server, 4)
		if _, err := io.CopyN(io.Discard, r, 1<<20); err != nil {
			t.Error(err)
		}
		r.Close()
		synctest.Wait()
		if !blocks.ReserveAhead(stream.MaxAhead) {
			t.Error("a reader that was closed early still holds memory")
		}
	})
}
