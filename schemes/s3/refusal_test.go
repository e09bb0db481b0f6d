package s3_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/s3test"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/schemes/s3"
)

// everyCall has each way to use a key. The listing is of the key's bucket.
var everyCall = map[string]func(t *testing.T, client *fetch.Client, url string, options ...fetch.Option) error{
	"open": func(t *testing.T, client *fetch.Client, url string, options ...fetch.Option) error {
		_, err := read(t, client, url, options...)
		return err
	},
	"stat": func(t *testing.T, client *fetch.Client, url string, options ...fetch.Option) error {
		_, err := client.Stat(t.Context(), url, options...)
		return err
	},
	"list": func(t *testing.T, client *fetch.Client, url string, options ...fetch.Option) error {
		_, err := list(t, client, strings.TrimSuffix(url, "key"), options...)
		return err
	},
	"upload": func(t *testing.T, client *fetch.Client, url string, options ...fetch.Option) error {
		_, err := client.Upload(t.Context(), url, strings.NewReader("new"), options...)
		return err
	},
	"remove": func(t *testing.T, client *fetch.Client, url string, options ...fetch.Option) error {
		return client.Remove(t.Context(), url, options...)
	},
}

func TestRefusalsKeepTheirMeaning(t *testing.T) {
	t.Parallel()
	const source = "the credentials came from the scheme's Config"
	for _, c := range []struct {
		status     int
		code, says string
		kind       error
		isRetried  bool
	}{
		{403, "AccessDenied", source, fs.ErrPermission, false},
		{403, "InvalidAccessKeyId", source, schemes.ErrLogin, false},
		{400, "ExpiredToken", source, schemes.ErrLogin, false},
		{403, "RequestTimeTooSkewed", "clock is wrong", schemes.ErrLogin, false},
		{400, "InvalidRequest", "400 Bad Request", nil, false},
		{400, "RequestTimeout", "400 Bad Request", nil, true},
		{500, "InternalError", "500 Internal Server Error", nil, true},
		{503, "SlowDown", "503 Service Unavailable", nil, true},
	} {
		for name, call := range everyCall {
			t.Run(c.code+"/"+name, func(t *testing.T) {
				server, client := start(t, fetch.Config{Attempts: 3})
				server.Intercept(refusing(c.status, c.code))
				err := call(t, client, "s3://data/key")
				wantError(t, err, c.kind, c.says)
				isUnexplained := (name == "stat" || name == "remove") && c.status >= 500 // they start with HEAD, whose reply has no body
				if !isUnexplained {
					wantError(t, err, c.kind, c.code+": The store's reason")
				}
				if errors.Is(err, schemes.ErrLogin) != errors.Is(c.kind, schemes.ErrLogin) {
					t.Errorf("the login is blamed wrongly: %v", err)
				}
				if failure, _ := errors.AsType[*fetch.Error](err); (failure.Attempts == 3) != c.isRetried {
					t.Errorf("made %d attempts", failure.Attempts)
				}
			})
		}
	}
}

func TestWhatIsMissingDoesNotExist(t *testing.T) {
	t.Parallel()
	_, client := start(t, fetch.Config{})
	for _, call := range everyCall {
		wantError(t, call(t, client, "s3://missing/key"), fs.ErrNotExist)
	}
	_, err := read(t, client, "s3://missing/key")
	wantError(t, err, fs.ErrNotExist, "NoSuchBucket")
	_, err = read(t, client, "s3://data/missing")
	wantError(t, err, fs.ErrNotExist, "NoSuchKey")
}

func TestADeniedReadMayBeOfAMissingKey(t *testing.T) {
	t.Parallel()
	server, client := start(t, fetch.Config{})
	server.Intercept(refusing(http.StatusForbidden, "AccessDenied"))
	_, err := read(t, client, "s3://data/key")
	wantError(t, err, fs.ErrPermission, "missing key")
}

func TestAWrongSignatureShowsNoSecret(t *testing.T) {
	t.Parallel()
	wrong := validKeys
	wrong.SecretAccessKey += "-mistyped"
	for name, call := range everyCall {
		t.Run(name, func(t *testing.T) {
			var shown transcript
			server := startBucket(t, s3test.Config{})
			client := newClient(t, s3.Config{Endpoint: server.URL, Credentials: giving(wrong)}, fetch.Config{Logger: shown.logger()})
			err := call(t, client, "s3://data/key", fetch.WithReplies(func(reply fetch.Reply) { fmt.Fprintf(&shown, "%s", reply.Body) }))
			wantError(t, err, schemes.ErrLogin, "SignatureDoesNotMatch")
			wantNoSecret(t, err.Error()+shown.String())
			if !strings.Contains(shown.String(), "403") {
				t.Errorf("the log lacks the dialogue: %s", &shown)
			}
		})
	}
}

func TestAnArchivedObjectIsNotRetried(t *testing.T) {
	t.Parallel()
	server, client := start(t, fetch.Config{})
	server.Store("cold", s3test.Object{Data: []byte("ice"), Header: http.Header{"X-Amz-Storage-Class": {"GLACIER"}}})
	_, err := client.Download(t.Context(), "s3://data/cold", t.TempDir()+"/cold")
	wantError(t, err, nil, "InvalidObjectState", "archived")
	if errors.Is(err, fs.ErrPermission) {
		t.Errorf("no login would help: %v", err)
	}
	wantRequests(t, server, "", 1)
}

func TestTheUserPaysOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	for _, payer := range []string{"", "requester"} {
		server, client := start(t, fetch.Config{})
		var options []fetch.Option
		if payer != "" {
			options = append(options, fetch.WithHeader("x-amz-request-payer", payer))
		}
		for _, name := range []string{"open", "stat", "list", "upload", "remove"} {
			must(t, everyCall[name](t, client, "s3://data/key", options...))
		}
		for _, r := range server.Requests("") {
			if got := r.Header.Get("X-Amz-Request-Payer"); got != payer {
				t.Errorf("%s names the payer %q; want %q", r.Op, got, payer)
			}
		}
	}
}
