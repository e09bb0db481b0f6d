package stream_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/internal/testkit/scripted"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/schemes"
)

type script = []scripted.Reply

var (
	content                  = testfile.Random(1, 1000)
	v1        scripted.Reply = scripted.File{Content: content, Version: "1"}.Serve
	v2        scripted.Reply = scripted.File{Content: testfile.Random(2, 1000), Version: "2"}.Serve
	nameless  scripted.Reply = scripted.File{Content: content}.Serve
	sizeless  scripted.Reply = scripted.File{Content: content, Size: -1}.Serve
	rangeless scripted.Reply = scripted.File{Content: content, Version: "1", NoRanges: true}.Serve
)

func newSource(handler schemes.Handler) *stream.Source {
	u := scripted.URL("ftp://host/f")
	return &stream.Source{Transfer: scripted.Dispatcher(handler).Transfer(u, &dispatch.Access{Home: u}), Blocks: new(stream.Blocks)}
}

var ways = map[string]func(*stream.Stream) ([]byte, error){
	"Read": func(s *stream.Stream) ([]byte, error) { return io.ReadAll(s) },
	"WriteTo": func(s *stream.Stream) ([]byte, error) {
		var got bytes.Buffer
		_, err := s.WriteTo(&got)
		return got.Bytes(), err
	},
}

func TestAStreamGivesRightBytesOrAnError(t *testing.T) {
	for name, c := range map[string]struct {
		script      script
		span        stream.Span
		hasChecksum bool
		maxSize     int64
		length      int
		want        error
		requests    int
	}{
		"whole":                     {script: script{v1}, length: 1000, requests: 1},
		"cut again and again":       {script: script{scripted.Cut(90, v1)}, length: 1000, requests: 12},
		"stalled":                   {script: script{scripted.Silent(400, v1), v1}, length: 1000, requests: 2},
		"slow":                      {script: script{scripted.Slow(20, v1)}, length: 1000, requests: 1},
		"ended early":               {script: script{scripted.End(400, io.EOF, v1), v1}, length: 1000, requests: 2},
		"cut, with no ranges":       {script: script{scripted.Cut(400, v1), rangeless}, length: 1000, requests: 2},
		"cut at one offset":         {script: script{scripted.Cut(400, rangeless)}, length: 400, want: io.ErrUnexpectedEOF, requests: 1 + scripted.Attempts},
		"cut, and changed":          {script: script{scripted.Cut(400, v1), v2}, length: 400, want: schemes.ErrChanged, requests: 2},
		"cut, and led elsewhere":    {script: script{scripted.Cut(400, v1), scripted.Redirect("ftp://host/g"), v1}, length: 400, want: schemes.ErrChanged, requests: 3},
		"cut, with no version":      {script: script{scripted.Cut(400, nameless), nameless}, length: 400, want: schemes.ErrChanged, requests: 1},
		"the same, with a checksum": {script: script{scripted.Cut(400, nameless), nameless}, hasChecksum: true, length: 1000, requests: 2},
		"unconfirmed, with a size":  {script: script{scripted.End(1000, schemes.ErrUnconfirmed, v1)}, length: 1000, requests: 1},
		"unconfirmed, with none":    {script: script{scripted.End(1000, schemes.ErrUnconfirmed, sizeless)}, length: 1000, want: io.ErrUnexpectedEOF, requests: 1},
		"longer than announced":     {script: script{scripted.File{Content: content, Size: 600}.Serve}, length: 600, want: schemes.ErrChanged, requests: 1},
		"a handler's refusal":       {script: script{scripted.End(1000, fault.ErrChecksum, v1), v1}, length: 1000, want: fault.ErrChecksum, requests: 1},
		"a range":                   {script: script{v1}, span: stream.Span{Offset: 100, End: 300}, length: 200, requests: 1},
		"a range, ignored":          {script: script{rangeless}, span: stream.Span{Offset: 100, End: 300}, length: 200, requests: 1},
		"a range, refused":          {script: script{scripted.Fail(errors.ErrUnsupported), v1}, span: stream.Span{Offset: 100}, length: 900, requests: 2},
		"a range past the end":      {script: script{v1}, span: stream.Span{Offset: 1000}, want: fs.ErrInvalid, requests: 1},
		"at the cap":                {script: script{sizeless}, maxSize: 1000, length: 1000, requests: 1},
		"over the cap":              {script: script{v1}, maxSize: 999, want: schemes.ErrTooLarge, requests: 1},
	} {
		for way, read := range ways {
			synctest.Test(t, func(t *testing.T) {
				handler := scripted.New(c.script...)
				source := newSource(handler)
				source.HasChecksum, source.MaxSize = c.hasChecksum, c.maxSize
				var got []byte
				s, err := source.Open(t.Context(), c.span)
				if err == nil {
					defer s.Close()
					got, err = read(s)
				}
				if !errors.Is(err, c.want) || !bytes.Equal(got, content[c.span.Offset:][:c.length]) || len(handler.Requests()) != c.requests {
					t.Errorf("%s, by %s: got %d bytes and %v, after %d requests", name, way, len(got), err, len(handler.Requests()))
				}
			})
		}
	}
}

func TestWhenARevalidationFailsARead(t *testing.T) {
	slow := scripted.Slow(1000, v1)
	web := func(reply scripted.Reply) scripted.Reply {
		return func(ctx context.Context, req *schemes.Request) (*schemes.Response, error) {
			resp, err := reply(ctx, req)
			resp.Info.Header = http.Header{}
			return resp, err
		}
	}
	for name, c := range map[string]struct {
		script   script
		want     error
		requests int
	}{
		"brief, so not taken":        {script{v1, v2}, nil, 1},
		"unchanged":                  {script{slow, v1}, nil, 2},
		"rewritten":                  {script{slow, v2}, schemes.ErrChanged, 2},
		"wrong once, on the web":     {script{web(slow), web(v2), web(v1)}, nil, 3},
		"rewritten, on the web":      {script{web(slow), web(v2)}, schemes.ErrChanged, 8},
		"the same, and then refused": {script{web(slow), web(v2), scripted.Fail(fs.ErrNotExist)}, schemes.ErrChanged, 3},
		"the same, and then moved":   {script{web(slow), web(v2), scripted.Redirect("ftp://host/g"), web(v1)}, schemes.ErrChanged, 4},
		"moved":                      {script{web(slow), scripted.Redirect("ftp://host/g"), web(v2)}, nil, 3},
		"refused":                    {script{slow, scripted.Fail(fs.ErrNotExist)}, nil, 2},
		"unanswered":                 {script{slow, scripted.Hang}, nil, 3},
		"after a join":               {script{scripted.Cut(400, v1), v1, v2}, schemes.ErrChanged, 3},
	} {
		synctest.Test(t, func(t *testing.T) {
			handler := scripted.New(c.script...)
			s, err := newSource(handler).Open(t.Context(), stream.Span{})
			if err != nil {
				t.Fatal(err)
			}
			defer s.Close()
			_, err = io.ReadAll(s)
			err = errors.Join(err, s.Revalidate(t.Context(), false))
			if !errors.Is(err, c.want) || len(handler.Requests()) != c.requests {
				t.Errorf("%s: got %v, after %d requests", name, err, len(handler.Requests()))
			}
		})
	}
}

func TestARateLimitIsNoStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, began := newSource(scripted.New(v1, v2)), time.Now()
		source.Rate = stream.NewRate(10)
		s, err := source.Open(t.Context(), stream.Span{})
		if err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		got, err := io.ReadAll(s)
		if err != nil || !bytes.Equal(got, content) || time.Since(began).Round(time.Second) != 100*time.Second {
			t.Errorf("got %v, after %s", err, time.Since(began))
		}
	})
}

func TestARevalidationGoesToTheResourceThatWasRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handler := scripted.New(scripted.Redirect("ftp://host/v1"), scripted.Slow(1000, v1), scripted.Fail(fs.ErrPermission), scripted.Redirect("ftp://host/v2"), v2)
		source := newSource(handler)
		s, err := source.Open(t.Context(), stream.Span{})
		if err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		// Another connection is refused, and finds that the URL leads elsewhere by now.
		_, extraErr := source.Open(t.Context(), stream.Span{Offset: 500, Pin: &s.Stamp})
		_, err = io.ReadAll(s)
		if extraErr == nil || err != nil || !errors.Is(s.Revalidate(t.Context(), false), schemes.ErrChanged) {
			t.Errorf("got %v and %v, and the rewrite went unseen", extraErr, err)
		}
	})
}
