package fetch_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/webtest"
)

// replyLog is safe for concurrent use, until it is read.
type replyLog struct {
	mu      sync.Mutex
	replies []fetch.Reply
}

func (l *replyLog) add(reply fetch.Reply) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.replies = append(l.replies, reply)
}

func (l *replyLog) lines() (lines []string) {
	for _, r := range l.replies {
		lines = append(lines, fmt.Sprintf("%d %d %s %s%s%s", r.Index, r.Code, r.URL.Path(), r.Header.Get("Location"), r.Header.Get("Etag"), r.Body))
	}
	return lines
}

func TestEachReplyIsReported(t *testing.T) {
	var busy sync.Once
	server := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/old" {
			http.Redirect(w, r, "/new", http.StatusMovedPermanently)
			return
		}
		code, text := http.StatusIMUsed, "content"
		busy.Do(func() { code, text = http.StatusBadGateway, "later" })
		w.Header().Set("Etag", `"1"`)
		w.WriteHeader(code)
		_, _ = io.WriteString(w, text)
	})
	var log replyLog
	url := strings.Replace(server.URL, "//", "//ann:password@", 1) + "/old"
	_, err := webClient(t, fetch.Config{}).Download(t.Context(), url, t.TempDir()+"/", fetch.WithReplies(log.add))
	want := []string{"0 301 /old /new", `0 502 /new "1"later`, `0 226 /new "1"`}
	want = append(want, want[2], want[2]) // the revalidation, by HEAD and then by GET
	if err != nil || !slices.Equal(log.lines(), want) || log.replies[0].URL.User() != "" {
		t.Errorf("got %q, %v", log.lines(), err)
	}
}

func TestAnUploadsReplyIsReported(t *testing.T) {
	server := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Etag", `"2"`)
		w.WriteHeader(http.StatusCreated)
	})
	var log replyLog
	_, err := webClient(t, fetch.Config{}).Copy(t.Context(), "data:,a", server.URL+"/a", fetch.WithReplies(log.add))
	if err != nil || !slices.Equal(log.lines(), []string{`0 201 /a "2"`}) {
		t.Errorf("got %q, %v", log.lines(), err)
	}
}

func TestRepliesHaveTheirJobsIndex(t *testing.T) {
	server := webtest.Start(t, http.NotFound)
	var log replyLog
	jobs := slices.Values([]fetch.Job{{URL: server.URL + "/0"}, {URL: server.URL + "/1"}})
	for range webClient(t, fetch.Config{}).DownloadAll(t.Context(), jobs, fetch.WithDir(t.TempDir()), fetch.WithReplies(log.add)) {
	}
	want := []string{"0 404 /0 404 page not found\n", "1 404 /1 404 page not found\n"}
	if got := slices.Sorted(slices.Values(log.lines())); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestARefusalsBodyIsShortDecodedAndMasked(t *testing.T) {
	server := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		var body io.Writer = w
		if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
			w.Header().Set("Content-Encoding", "gzip")
			packed := gzip.NewWriter(w)
			defer packed.Close()
			body = packed
		}
		w.WriteHeader(http.StatusForbidden)
		_, _ = io.WriteString(body, "bad "+r.Header.Get("Authorization")+strings.Repeat(".", 1<<20))
	})
	for _, option := range []fetch.Option{fetch.WithCompression(), fetch.WithFsync()} {
		var log replyLog
		_, err := readWhole(t, webClient(t, fetch.Config{}), server.URL, option, fetch.WithReplies(log.add), fetch.WithAuthorizer("", constant("s3cr3t-t0ken")))
		if body := string(log.replies[0].Body); err == nil || !strings.HasPrefix(body, "bad ***.") || len(body) > 64<<10 {
			t.Errorf("got %d bytes, %.30q, and %v", len(body), body, err)
		}
	}
}
