package archive_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/archive"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
)

const socketBuffer = 4 << 10

type countingWriter struct {
	http.ResponseWriter
	sent *atomic.Int64
}

// Write goes in pieces, so that one that blocks counts for little.
func (w countingWriter) Write(p []byte) (written int, err error) {
	for piece := range slices.Chunk(p, socketBuffer) {
		w.sent.Add(int64(len(piece)))
		n, err := w.ResponseWriter.Write(piece)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

func TestSmallMemberOfALargeZipIsCheap(t *testing.T) {
	var members []string
	for i := range 2000 {
		members = append(members, fmt.Sprintf("data/some/folder/%d.bin=%s", i, testfile.Random(byte(i), 10_000)))
	}
	var sent atomic.Int64
	content := webtest.Content(zipOf(members...), `"v1"`)
	var requests atomic.Int64
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		content(countingWriter{w, &sent}, r)
	}))
	// The first request is for the whole, and the kernel would buffer megabytes
	// of it that nobody reads. So the first connection has small buffers.
	var accepted, dialed sync.Once
	server.Config.ConnState = func(conn net.Conn, _ http.ConnState) {
		accepted.Do(func() { _ = conn.(*net.TCPConn).SetWriteBuffer(socketBuffer) })
	}
	narrowDial := func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err == nil {
			dialed.Do(func() { _ = conn.(*net.TCPConn).SetReadBuffer(socketBuffer) })
		}
		return conn, err
	}
	server.Start()
	defer server.Close()
	client, _ := fetch.New(fetch.Config{Proxy: "direct", Dial: narrowDial})
	defer client.Close()
	var got bytes.Buffer
	_, err := archive.Unpacker{Client: client}.CopyMember(t.Context(), server.URL, "data/some/folder/1000.bin", &got)
	if err != nil || !bytes.Equal(got.Bytes(), testfile.Random(1000%256, 10_000)) || requests.Load() > 5 || sent.Load() > 300_000 {
		t.Errorf("got %d bytes and %v, for %d requests and %d bytes", got.Len(), err, requests.Load(), sent.Load())
	}
}

func TestTheFirstDownloadServesWhenRangesFail(t *testing.T) {
	filler := "filler=" + string(testfile.Random(1, 1<<20))
	large := zipOf(filler, "x=first", "z"+filler)
	gone := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusGone) }
	changed := webtest.Content(zipOf(filler, "x=other", "z"+filler), `"v2"`)
	for name, c := range map[string]struct {
		content []byte
		good    int64
		then    http.HandlerFunc
	}{
		"a one-time tar":         {tarOf(filler, "x=first"), 1, gone},
		"a one-time small zip":   {zipOf("x=first"), 1, gone},
		"a one-time zip":         {large, 1, gone},
		"gone for the directory": {large, 2, gone},
		"gone for the member":    {large, 3, gone},
		"changed for the probe":  {large, 1, changed},
		"changed for the member": {large, 3, changed},
	} {
		var requests atomic.Int64
		server := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
			if requests.Add(1) > c.good {
				c.then(w, r)
				return
			}
			webtest.Content(c.content, `"v1"`)(w, r)
		})
		var got strings.Builder
		_, err := newUnpacker(t, archive.Unpacker{}).CopyMember(t.Context(), server.URL, "x", &got)
		// A download that outlasts its version may have been rewritten under way.
		want, wantErr := "first", error(nil)
		if strings.HasPrefix(name, "changed") {
			want, wantErr = "", fetch.ErrChanged
		}
		if !errors.Is(err, wantErr) || got.String() != want {
			t.Errorf("%s: got %q, %v", name, got.String(), err)
		}
	}
}
