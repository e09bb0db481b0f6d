package integration

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
)

// verbatim sends bytes that net/http's server would not.
func verbatim(wire string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, wire)
	}
}

func TestOddFieldsAreHarmless(t *testing.T) {
	const body = "a b\x01\r\n\r\nc d: e"
	for _, field := range []string{"X(y): 1", "caf\xe9: 1", "no colon", ": nameless", "X: a\x00b", "X: a\r\n folded", "Content-Encoding: UTF-8"} {
		for _, interim := range []string{"", "HTTP/1.1 103 Early Hints\r\n" + field + "\r\n\r\n"} {
			wire := fmt.Sprintf("%sHTTP/1.1 200 OK\r\n%s\r\nContent-Length: %d\r\n\r\n%s", interim, field, len(body), body)
			wantContent(t, newClient(t, fetch.Config{}), webtest.Start(t, verbatim(wire)).URL, []byte(body), fetch.WithCompression())
		}
	}
}

func TestDoubtfulFramingFailsAtOnceWithItsCause(t *testing.T) {
	for rest, want := range map[string]string{
		"Transfer-Encoding: chunked\r\n\r\n1\na\n0\n\n":                                       "bare LF",
		"Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n": "twice",
		"Transfer-Encoding: chunked, chunked\r\n\r\n1\r\na\r\n0\r\n\r\n":                      "Transfer-Encoding",
		"Transfer-Encoding : chunked\r\n\r\n1\r\na\r\n0\r\n\r\n":                              "malformed",
		"\x00content-length: 50\r\n\r\na":                                                     "malformed",
		"Content-Length\t: 50\r\n\r\na":                                                       "malformed",
		"Content-Length 50\r\n\r\na":                                                          "malformed",
		"Transfer-Encoding: chunked\r\n\r\nx\r\na\r\n0\r\n\r\n":                               "no number",
		"Content-Length: 1, 1\r\n\r\na":                                                       "Content-Length",
		"Content-Length: 1\r\nContent-Length: 2\r\n\r\nab":                                    "Content-Length",
	} {
		server := webtest.Start(t, verbatim("HTTP/1.1 200 OK\r\n"+rest))
		_, err := newClient(t, fetch.Config{}).Download(t.Context(), server.URL, t.TempDir()+"/f")
		if !strings.Contains(fmt.Sprint(err), want) || len(server.Requests("")) != 1 {
			t.Errorf("%q: got %v after %d requests", rest, err, len(server.Requests("")))
		}
	}
}

func squeezed(t *testing.T, content []byte, start func(io.Writer) io.WriteCloser) []byte {
	var packed bytes.Buffer
	w := start(&packed)
	_, err := w.Write(content)
	must(t, err)
	must(t, w.Close())
	return packed.Bytes()
}

func TestCodingsAreUndone(t *testing.T) {
	raw := squeezed(t, data, func(w io.Writer) io.WriteCloser {
		deflater, _ := flate.NewWriter(w, flate.BestSpeed)
		return deflater
	})
	twice := squeezed(t, raw, func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) })
	for coding, body := range map[string][]byte{"deflate": raw, "Deflate, GZIP": twice, "none": data} {
		wantContent(t, newClient(t, fetch.Config{}), webtest.Start(t, reply(200, body, "Content-Encoding", coding)).URL, data, fetch.WithCompression())
	}
}

func TestAServerThatDemandsARange(t *testing.T) {
	client := newClient(t, fetch.Config{Attempts: 1})
	wantDownload(t, client, webtest.Start(t, ifAsked("Range", v1, reply(416, nil))).URL, t.TempDir(), data)
	wantDownload(t, client, webtest.Start(t, ifAsked("Range", v1, reply(403, nil))).URL, t.TempDir(), data, fetch.WithRange(0, 0))
}

func TestFailingHTTP2FallsBackWithinTheBudget(t *testing.T) {
	for name, failing := range map[string]http.HandlerFunc{"at once": hangUp, "in the body": cutAfter(0, v1)} {
		server := webtest.StartTLS(t, func(w http.ResponseWriter, r *http.Request) {
			if r.ProtoMajor == 2 {
				failing(w, r)
			}
			v1(w, r)
		})
		wantDownload(t, newClient(t, fetch.Config{}), server.URL, t.TempDir(), data)
		if n := len(server.Requests("")); n > 5 {
			t.Errorf("%s: %d requests", name, n)
		}
	}
}

func TestAPipeReachesAServerThatNeedsALength(t *testing.T) {
	for _, status := range []int{http.StatusLengthRequired, http.StatusNotImplemented, http.StatusBadRequest, http.StatusCreated} {
		dir, spool := t.TempDir(), t.TempDir()
		t.Setenv("TMPDIR", spool)
		url := webtest.Start(t, ifAsked("Content-Length", webtest.Folder(dir), reply(status, nil))).URL + "/f"
		client, long := newClient(t, fetch.Config{Attempts: 1}), bytes.Repeat(big, 2)
		_, err := client.Upload(t.Context(), url, iotest.HalfReader(bytes.NewReader(long)), fetch.WithChecksum(sha256Of(data)))
		wantError(t, err, fetch.ErrChecksum)
		_, err = client.Upload(t.Context(), url, iotest.HalfReader(bytes.NewReader(long)), fetch.WithMaxSize(int64(len(big))))
		wantError(t, err, fetch.ErrTooLarge)
		testfile.Tree{}.Check(t, dir)
		result, err := client.Upload(t.Context(), url, iotest.HalfReader(bytes.NewReader(long)))
		if err != nil || result.Bytes != int64(len(long)) {
			t.Errorf("%d: got %+v", status, result)
		}
		testfile.Tree{"f": string(long)}.Check(t, dir)
		testfile.Tree{}.Check(t, spool)
	}
}

func TestAPipeReachesAServerThatInvitesItAndReadsNoChunks(t *testing.T) {
	for answer, content := range map[string][]byte{"HTTP/1.1 201 Created\r\n\r\n": data, "": bytes.Repeat(data, 1500)} {
		dir := t.TempDir()
		url := webtest.Start(t, ifAsked("Content-Length", webtest.Folder(dir), verbatim("HTTP/1.1 100 Continue\r\n\r\n"+answer))).URL + "/f"
		_, err := newClient(t, fetch.Config{}).Upload(t.Context(), url, iotest.HalfReader(bytes.NewReader(content)))
		must(t, err)
		testfile.Tree{"f": string(content)}.Check(t, dir)
	}
}

func TestAShortPipeOutlastsALostConnection(t *testing.T) {
	dir := t.TempDir()
	url := webtest.Start(t, inSequence(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		hangUp(w, r)
	}, webtest.Folder(dir))).URL + "/f"
	_, err := newClient(t, fetch.Config{}).Upload(t.Context(), url, iotest.HalfReader(bytes.NewReader(data)))
	must(t, err)
	testfile.Tree{"f": string(data)}.Check(t, dir)
}
