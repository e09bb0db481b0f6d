package fault

import (
	"errors"
	"io"
	"io/fs"
	"net"
	"strings"
	"syscall"
	"testing"

	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

func TestHowErrorsAreClassified(t *testing.T) {
	type class struct{ network, transient, transientInBody bool }
	refusal := &schemes.StatusError{Code: 503}
	for name, c := range map[string]struct {
		err  error
		want class
	}{
		"a reset":               {syscall.ECONNRESET, class{true, true, true}},
		"an early end":          {io.ErrUnexpectedEOF, class{true, true, true}},
		"a refusal":             {refusal, class{}},
		"a transient refusal":   {&schemes.TransientError{Err: refusal}, class{false, true, true}},
		"a TLS alert":           {&net.OpError{Op: "remote error", Err: io.EOF}, class{false, false, true}},
		"a local failure":       {Local(io.ErrUnexpectedEOF), class{}},
		"a blocked address":     {&net.OpError{Op: "dial", Err: ErrBlocked}, class{}},
		"a changed source":      {schemes.ErrChanged, class{}},
		"an unknown host":       {&net.DNSError{IsNotFound: true}, class{network: true}},
		"a failure of any kind": {errors.New("bad frame"), class{transientInBody: true}},
	} {
		if got := (class{IsNetwork(c.err), IsTransient(c.err), IsTransient(Cut(c.err))}); got != c.want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAFailureNeverPassesForACleanEnd(t *testing.T) {
	for _, err := range []error{io.EOF, &net.OpError{Op: "read", Err: io.EOF}} {
		got := Unexpected(err)
		if errors.Is(got, io.EOF) || !errors.Is(got, io.ErrUnexpectedEOF) || Has[*net.OpError](got) != Has[*net.OpError](err) {
			t.Errorf("%v: got %#v", err, got)
		}
	}
}

func TestAFailureNamesItsURLOnceAndWithoutSecrets(t *testing.T) {
	u, _ := uri.Parse("https://ann:hunter2@h/f")
	err := At("read", u, 2, At("open", u, 1, Invalid("no")))
	text := err.Error()
	if !strings.HasPrefix(text, "open ") || strings.Contains(text, "hunter2") || !errors.Is(err, fs.ErrInvalid) {
		t.Errorf("got %q", text)
	}
	if Cause(err).Error() != "no" || At("open", u, 1, nil) != nil {
		t.Errorf("the cause is %v, or nil became a failure", Cause(err))
	}
}
