package s3_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/s3test"
	"github.com/fetch/fetch/internal/testkit/testenv"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/schemes"
)

const partSize = 8 << 20

var (
	payload  = testfile.Random(3, 2*partSize+1)
	twoParts = payload[:partSize+1]
	old      = []byte("old")
)

// piped hides the length of data, and that it could be read again.
func piped(data []byte) io.Reader { return io.MultiReader(bytes.NewReader(data)) }

func upload(t *testing.T, client *fetch.Client, source io.Reader, options ...fetch.Option) error {
	_, err := client.Upload(t.Context(), "s3://data/key", source, options...)
	return err
}

func TestSizesAroundAPart(t *testing.T) {
	t.Parallel()
	for size, parts := range map[int]int{0: 0, 1: 0, partSize - 1: 0, partSize: 0, partSize + 1: 2, 2 * partSize: 2, 2*partSize + 1: 3} {
		for _, source := range []io.Reader{bytes.NewReader(payload[:size]), piped(payload[:size])} {
			t.Run(fmt.Sprintf("%d of %T", size, source), func(t *testing.T) {
				if size >= 2*partSize {
					testenv.Long(t)
				}
				server, client := start(t, fetch.Config{})
				must(t, upload(t, client, source))
				wantStored(t, server, "key", payload[:size])
				wantRequests(t, server, s3test.PutPart, parts)
				for _, r := range server.Requests("") {
					if r.Method == http.MethodPut && r.Header.Get("Content-Md5") == "" {
						t.Errorf("the store cannot check part %d", r.Part)
					}
				}
			})
		}
	}
}

func TestFieldsGoWhereS3TakesThem(t *testing.T) {
	t.Parallel()
	properties := map[string]string{"Content-Type": "text/csv", "Cache-Control": "no-cache", "X-Amz-Meta-By": "ann  b", "X-Amz-Storage-Class": "STANDARD_IA"}
	options := []fetch.Option{fetch.WithHeader("If-None-Match", "*"), fetch.WithHeader("X-Amz-Request-Payer", "requester")}
	for name, value := range properties {
		options = append(options, fetch.WithHeader(name, value))
	}
	for _, data := range [][]byte{payload[:1], twoParts} {
		server, client := start(t, fetch.Config{})
		wantError(t, upload(t, client, piped(data), options...), nil, "PreconditionFailed")
		wantStored(t, server, "key", old)
		_, err := client.Upload(t.Context(), "s3://data/new", piped(data), options...)
		must(t, err)
		stored, _ := server.Object("new")
		for name, want := range properties {
			if got := stored.Header.Get(name); got != want {
				t.Errorf("%s is %q; want %q", name, got, want)
			}
		}
		for _, r := range server.Requests("") {
			if r.Header.Get("X-Amz-Request-Payer") == "" {
				t.Errorf("%s names no payer", r.Op)
			}
		}
	}
}

func TestACopyKeepsItsSourcesTimeInMetadata(t *testing.T) {
	t.Parallel()
	server, client := start(t, fetch.Config{})
	for want, options := range map[string][]fetch.Option{fmt.Sprint(testfile.Old.Unix()): nil, "7": {fetch.WithPublicHeader("X-Amz-Meta-Mtime", "7")}} {
		_, err := client.Copy(t.Context(), "s3://data/key", "s3://data/copy", options...)
		must(t, err)
		if stored, _ := server.Object("copy"); stored.Header.Get("X-Amz-Meta-Mtime") != want {
			t.Errorf("got %v; want the time %s", stored.Header, want)
		}
	}
}

func stalling(_ http.ResponseWriter, r *s3test.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

func TestAFailedPartIsSentAgainAlone(t *testing.T) {
	for _, fault := range []string{"cut", "stalled", "busy", "garbled"} {
		t.Run(fault, func(t *testing.T) {
			var config fetch.Config
			if fault == "stalled" {
				config.StallTimeout = 2 * time.Second
			}
			t.Parallel()
			server, client := start(t, config)
			garble := func(w http.ResponseWriter, r *s3test.Request) {
				_, _ = r.Body.Read(make([]byte, 1))
				r.Body = io.NopCloser(io.MultiReader(r.Body, strings.NewReader("x")))
				server.Serve(w, r)
			}
			faults := map[string]s3test.Hook{"cut": hangUp, "stalled": stalling, "busy": refusing(503, "SlowDown"), "garbled": garble}
			server.On(s3test.PutPart, func(w http.ResponseWriter, r *s3test.Request) {
				if r.Part == 1 && r.Try == 1 {
					faults[fault](w, r)
				} else {
					server.Serve(w, r)
				}
			})
			must(t, upload(t, client, piped(twoParts)))
			wantStored(t, server, "key", twoParts)
			wantRequests(t, server, s3test.Begin, 1)
			wantRequests(t, server, s3test.PutPart, 3)
		})
	}
}

func TestEachStoredPartRefillsTheBudget(t *testing.T) {
	t.Parallel()
	server, client := start(t, fetch.Config{Attempts: 2, Connections: 1})
	server.Intercept(failing(server, 1, refusing(500, "InternalError")))
	server.On(s3test.Begin, server.Serve)
	must(t, upload(t, client, piped(payload)))
	wantStored(t, server, "key", payload)
	wantRequests(t, server, s3test.PutPart, 6)
}

func TestADeadStoreCostsOneBudget(t *testing.T) {
	t.Parallel()
	const attempts, parts = 4, 3
	for _, source := range []io.Reader{bytes.NewReader(payload), piped(payload)} {
		server, client := start(t, fetch.Config{Attempts: attempts})
		server.On(s3test.PutPart, refusing(500, "InternalError"))
		err := upload(t, client, source)
		wantError(t, err, nil, "InternalError")
		wantStored(t, server, "key", old)
		wantRequests(t, server, s3test.Begin, 1)
		wantRequests(t, server, s3test.Abort, 1)
		if sent := len(server.Requests(s3test.PutPart)); sent > attempts+parts-1 {
			t.Errorf("%d parts were sent", sent)
		}
	}
}

func TestA200WithAnErrorIsNoSuccess(t *testing.T) {
	t.Parallel()
	server, client := start(t, fetch.Config{})
	server.On(s3test.Complete, refusing(http.StatusOK, "InvalidPart"))
	wantError(t, upload(t, client, piped(twoParts)), nil, "InvalidPart")
	wantStored(t, server, "key", old)
	wantRequests(t, server, s3test.Complete, 1)

	server.On(s3test.Complete, failing(server, 2, refusing(http.StatusOK, "InternalError")))
	must(t, upload(t, client, piped(twoParts)))
	wantStored(t, server, "key", twoParts)
	wantRequests(t, server, s3test.Begin, 2)
}

func TestAPageIsNoSuccess(t *testing.T) {
	t.Parallel()
	for op, data := range map[s3test.Op][]byte{s3test.Put: payload[:1], s3test.Begin: twoParts, s3test.PutPart: twoParts, s3test.Complete: twoParts} {
		server, client := start(t, fetch.Config{})
		server.On(op, func(w http.ResponseWriter, r *s3test.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			_, _ = io.WriteString(w, "<html>Log in</html>")
		})
		wantError(t, upload(t, client, piped(data)), nil)
		wantStored(t, server, "key", old)
	}
}

func TestALostReplyToTheJoiningIsAdmitted(t *testing.T) {
	t.Parallel()
	server, client := start(t, fetch.Config{})
	server.On(s3test.Complete, failing(server, 1, func(w http.ResponseWriter, r *s3test.Request) {
		server.Serve(httptest.NewRecorder(), r)
		hangUp(w, r)
	}))
	wantError(t, upload(t, client, piped(twoParts)), schemes.ErrUnconfirmed, "may have been stored")
	wantStored(t, server, "key", twoParts)
}

func TestAFailedUploadIsAborted(t *testing.T) {
	t.Parallel()
	broken := errors.New("the disk is gone")
	wrongSum, err := fetch.ParseChecksum("md5:" + strings.Repeat("0", 32))
	must(t, err)
	for name, c := range map[string]struct {
		source  io.Reader
		options []fetch.Option
		refused s3test.Op
		kind    error
	}{
		"a refused part":    {source: piped(twoParts), refused: s3test.PutPart, kind: fs.ErrPermission},
		"a refused joining": {source: bytes.NewReader(twoParts), refused: s3test.Complete, kind: fs.ErrPermission},
		"a failing source":  {source: io.MultiReader(piped(payload[:partSize+1<<20]), iotest.ErrReader(broken)), kind: broken},
		"a cut source":      {source: io.MultiReader(piped(payload[:partSize+1<<20]), iotest.ErrReader(io.ErrUnexpectedEOF))},
		"a wrong checksum":  {source: piped(payload[:2*partSize]), options: []fetch.Option{fetch.WithChecksum(wrongSum)}, kind: fetch.ErrChecksum},
	} {
		t.Run(name, func(t *testing.T) {
			server, client := start(t, fetch.Config{})
			server.On(c.refused, refusing(http.StatusForbidden, "AccessDenied"))
			wantError(t, upload(t, client, c.source, c.options...), c.kind)
			wantStored(t, server, "key", old)
			wantRequests(t, server, s3test.Abort, 1)
		})
	}
}

func TestACancelledUploadIsAbortedThoughItsSourceIsIdle(t *testing.T) {
	t.Parallel()
	server, client := start(t, fetch.Config{})
	ctx, cancel := context.WithCancel(t.Context())
	server.On(s3test.PutPart, func(w http.ResponseWriter, r *s3test.Request) {
		server.Serve(w, r)
		cancel()
	})
	idle, writer := io.Pipe()
	defer writer.Close()
	_, err := client.Upload(ctx, "s3://data/key", io.MultiReader(piped(twoParts), idle))
	wantError(t, err, context.Canceled)
	wantStored(t, server, "key", old)
}

func TestAnAbortIsRetriedOrElseReported(t *testing.T) {
	t.Parallel()
	for _, failures := range []int{1, 100} {
		var log transcript
		server, client := start(t, fetch.Config{Logger: log.logger()})
		server.On(s3test.Complete, refusing(http.StatusForbidden, "AccessDenied"))
		server.On(s3test.Abort, failing(server, failures, refusing(503, "SlowDown")))
		wantError(t, upload(t, client, piped(twoParts)), fs.ErrPermission)
		isLeft, isReported := server.Unfinished() > 0, strings.Contains(log.String(), "may bill")
		if isLeft != (failures > 1) || isReported != isLeft {
			t.Errorf("after %d failures, parts are left: %t, and reported: %t", failures, isLeft, isReported)
		}
	}
}
