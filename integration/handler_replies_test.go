package integration

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fetch/fetch/internal/testkit/ftptest"
	"github.com/fetch/fetch/internal/testkit/sftptest"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/schemes/ftp"
	"github.com/fetch/fetch/schemes/sftp"
	"github.com/fetch/fetch/uri"
)

// repliesTo makes one call such as "open a" on a handler, and returns what that reports.
func repliesTo(t *testing.T, handler schemes.Handler, base, password, call string) (replies []string) {
	method, name, _ := strings.Cut(call, " ")
	u, err := uri.Parse(base + name)
	must(t, err)
	ctx := t.Context()
	req := &schemes.Request{URL: u, Credential: schemes.Credential{User: "ann", Password: password}, Alive: func() {}}
	req.Replied = func(r schemes.Reply) {
		replies = append(replies, strings.TrimSpace(fmt.Sprintf("%d %s", r.Code, r.Body)))
	}
	switch method {
	case "open", "peek":
		resp, err := handler.Open(ctx, req)
		if err != nil {
			break
		}
		if method == "open" {
			_, _ = io.Copy(io.Discard, resp.Body)
		}
		resp.Body.Close()
	case "stat":
		_, _ = handler.(schemes.Stater).Stat(ctx, req)
	case "list":
		_, _ = handler.(schemes.Lister).List(ctx, req)
	case "upload":
		_ = handler.(schemes.Uploader).Upload(ctx, &schemes.UploadRequest{Request: *req, Body: strings.NewReader("x"), Size: 1})
	case "remove":
		_ = handler.(schemes.Remover).Remove(ctx, req)
	case "rename":
		to, _ := u.Resolve("renamed")
		_ = handler.(schemes.Renamer).Rename(ctx, req, to)
	}
	return replies
}

func bareHandler(t *testing.T, factory schemes.Factory) schemes.Handler {
	handler, err := factory(&schemes.Env{
		Connect: func(ctx context.Context, _ *uri.URL, address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		},
		Proxy:  func(*uri.URL) *url.URL { return nil },
		Logger: slog.New(slog.DiscardHandler), Connections: 1, ConnectTimeout: time.Minute, StallTimeout: time.Minute,
	})
	must(t, err)
	t.Cleanup(func() { handler.(io.Closer).Close() })
	return handler
}

func TestFTPReportsTheRepliesThatDecide(t *testing.T) {
	t.Parallel()
	server := startFTP(t, twoFiles(), ftptest.Config{User: "ann", Password: "secret", Script: func(s *ftptest.Session, verb, argument string) bool {
		return verb == "PASS" && argument != "secret" && s.Reply("530 Not %s.", argument)
	}})
	handler := bareHandler(t, ftp.Config{}.New)
	for _, c := range []struct {
		call string
		want []string
	}{
		{"open a", []string{"150", "226"}},
		{"peek a", []string{"150"}},
		{"stat a", []string{"213"}}, // and nothing of the transfer that was given up
		{"open missing", []string{"550 Failed."}},
		{"list ", []string{"150", "226"}},
		{"list missing", []string{"550 Failed."}},
		{"upload c", []string{"150", "226", "250"}},
		{"rename c", []string{"250"}},
		{"remove renamed", []string{"250"}},
	} {
		if got := repliesTo(t, handler, server.URL, "secret", c.call); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q; want %q", c.call, got, c.want)
		}
	}
	if got := repliesTo(t, handler, server.URL, "hunter2", "open a"); !slices.Equal(got, []string{"530 Not ***."}) {
		t.Errorf("a wrong password gave %q", got)
	}
}

func TestSFTPReportsTheRefusalThatDecides(t *testing.T) {
	t.Parallel()
	refusals := map[byte]int{sftptest.Read: sftptest.Failure, sftptest.Remove: sftptest.Denied, sftptest.Rmdir: sftptest.Denied}
	server := sftptest.Gateway{Request: func(kind byte) int {
		if answer, refused := refusals[kind]; refused {
			return answer
		}
		return sftptest.Pass
	}}.Start(t, twoFiles().Write(t, t.TempDir()))
	handler := bareHandler(t, sftp.Config{Dir: server.Dir, NoAgent: true}.New)
	for call, want := range map[string]string{"open missing": "2 ", "list missing": "2 ", "rename missing": "2 ", "remove a": "3", "open a": "4", "stat a": "", "upload c": ""} {
		got := repliesTo(t, handler, "sftp://"+server.Addr+"/~/", "secret", call)
		if len(got) != min(len(want), 1) || !strings.HasPrefix(strings.Join(got, ""), want) {
			t.Errorf("%s: got %q; want %q", call, got, want)
		}
	}
}
