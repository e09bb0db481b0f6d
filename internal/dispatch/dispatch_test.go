package dispatch_test

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/testkit/scripted"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

type script = []scripted.Reply

var (
	served     scripted.Reply = scripted.File{Content: []byte("content")}.Serve
	overloaded                = scripted.Fail(scripted.ErrOverloaded)
	refused                   = scripted.Fail(fs.ErrPermission)
	home                      = scripted.URL("https://home/f")
)

func open(ctx context.Context, transfer *dispatch.Transfer) error {
	ex, err := transfer.Open(ctx, dispatch.RequestOptions{})
	if err == nil {
		ex.Close()
	}
	return err
}

func TestHowOpeningEnds(t *testing.T) {
	retryLater := scripted.Fail(&schemes.TransientError{Err: errors.New("later"), RetryAfter: time.Minute})
	for name, c := range map[string]struct {
		script   script
		want     error
		requests int
		least    time.Duration
	}{
		"at once":              {script{served}, nil, 1, 0},
		"after failures":       {script{overloaded, overloaded, served}, nil, 3, 2 * time.Second},
		"with the budget gone": {script{overloaded}, scripted.ErrOverloaded, scripted.Attempts, 11 * time.Second},
		"after a wait":         {script{retryLater, served}, nil, 2, time.Minute},
		"after a silence":      {script{scripted.Hang, served}, nil, 2, scripted.Stall},
		"in a refusal":         {script{refused, served}, fs.ErrPermission, 1, 0},
		"elsewhere":            {script{scripted.Redirect("https://other/"), served}, nil, 2, 0},
		"in a circle":          {script{scripted.Redirect("https://home/f")}, schemes.ErrTooLarge, dispatch.MaxRedirects + 1, 0},
		"in plain text":        {script{scripted.Redirect("http://home/f"), served}, fault.ErrBlocked, 1, 0},
		"on the disk":          {script{scripted.Redirect("file:///f"), served}, fault.ErrBlocked, 1, 0},
		"in a mistake":         {script{scripted.Fail(nil)}, fault.ErrHandler, 1, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			handler, began := scripted.New(c.script...), time.Now()
			err := open(t.Context(), scripted.Dispatcher(handler).Transfer(home, &dispatch.Access{Home: home}))
			if !errors.Is(err, c.want) || len(handler.Requests()) != c.requests || time.Since(began) < c.least {
				t.Errorf("%s: got %v, after %d requests and %s", name, err, len(handler.Requests()), time.Since(began))
			}
		})
	}
}

func TestAHandlersOwnRetriesSpendTheSameBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tries int
		handler := scripted.New(overloaded, func(_ context.Context, req *schemes.Request) (*schemes.Response, error) {
			for again := true; again; tries++ {
				_, again = req.Retry(scripted.ErrOverloaded)
			}
			return nil, scripted.ErrOverloaded
		})
		err := open(t.Context(), scripted.Dispatcher(handler).Transfer(home, &dispatch.Access{Home: home}))
		if err == nil || 1+tries != scripted.Attempts {
			t.Errorf("got %v, after %d tries", err, 1+tries)
		}
	})
}

func TestWhatEachHopIsSent(t *testing.T) {
	stored := func(u *uri.URL) (schemes.Credential, bool) {
		return schemes.Credential{User: "stored", Password: "pw", Fallback: u.Host() != "known"}, true
	}
	away := func(to string, then ...scripted.Reply) script { return append(script{scripted.Redirect(to)}, then...) }
	for name, c := range map[string]struct {
		script script
		want   string
	}{
		"the same origin":  {away("https://home/g", served), "ann! ann!"},
		"another port":     {away("https://home:444/f", served), "ann! "},
		"and back":         {away("https://other/", scripted.Redirect("https://home/g"), served), "ann!  ann!"},
		"a stored login":   {away("https://known/", served), "ann! stored"},
		"a fallback login": {away("https://other/", refused, served), "ann!  stored"},
	} {
		synctest.Test(t, func(t *testing.T) {
			handler := scripted.New(c.script...)
			dispatcher := scripted.Dispatcher(handler)
			dispatcher.Credentials = stored
			access := &dispatch.Access{Home: home, Credential: schemes.Credential{User: "ann", Password: "pw"}, Header: http.Header{"X-Key": {"!"}}}
			err := open(t.Context(), dispatcher.Transfer(home, access))
			var got []string
			for _, req := range handler.Requests() {
				got = append(got, req.Credential.User+req.Header.Get("X-Key"))
			}
			if err != nil || strings.Join(got, " ") != c.want {
				t.Errorf("%s: got %q, %v", name, got, err)
			}
		})
	}
}

func TestWhereASecondExchangeGoes(t *testing.T) {
	for name, c := range map[string]struct {
		then script
		want string
	}{
		"to where the first ended":  {script{served}, "[home mirror mirror]"},
		"home, if that has expired": {script{refused, served}, "[home mirror mirror home]"},
		"home, if that is failing":  {script{overloaded, served}, "[home mirror mirror home]"},
	} {
		synctest.Test(t, func(t *testing.T) {
			handler := scripted.New(append(script{scripted.Redirect("https://mirror/f"), served}, c.then...)...)
			transfer := scripted.Dispatcher(handler).Transfer(home, &dispatch.Access{Home: home})
			err := errors.Join(open(t.Context(), transfer), open(t.Context(), transfer))
			if err != nil || hostsAsked(handler) != c.want {
				t.Errorf("%s: got %s, %v", name, hostsAsked(handler), err)
			}
		})
	}
}

func TestADeadlineEndsEveryWait(t *testing.T) {
	for name, reply := range map[string]scripted.Reply{"for a reply": scripted.Hang, "for the next attempt": overloaded} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			began := time.Now()
			err := open(ctx, scripted.Dispatcher(scripted.New(reply)).Transfer(home, &dispatch.Access{Home: home}))
			if !errors.Is(err, context.DeadlineExceeded) || time.Since(began) != time.Second {
				t.Errorf("%s: got %v, after %s", name, err, time.Since(began))
			}
		})
	}
}

type encrypting struct{ schemes.Handler }

func (encrypting) Traits() schemes.Traits { return schemes.Traits{Encrypted: true} }

type verified bool

func (v verified) MayDowngrade() bool { return bool(v) }
func (verified) IsZero() bool         { return false }

func TestWhichStepsAServerMayChoose(t *testing.T) {
	dispatcher := scripted.Dispatcher(served)
	dispatcher.Handlers["store"] = encrypting{served}
	for name, c := range map[string]struct {
		from, to     string
		inList       bool
		checksums    dispatch.Checksums
		policy, want bool
	}{
		"up":                        {from: "http", to: "https", want: true},
		"down":                      {from: "https", to: "ftp", checksums: verified(false)},
		"within a store":            {from: "store", to: "store", want: true},
		"within a store, in a list": {from: "store", to: "store", inList: true},
		"from file to file":         {from: "file", to: "file"},
		"from mail to mail":         {from: "mailto", to: "mailto"},
		"down from a store":         {from: "store", to: "http"},
		"down, with a checksum":     {from: "https", to: "http", checksums: verified(true), want: true},
		"down, by the policy":       {from: "https", to: "http", policy: true, want: true},
		"down, in a list":           {from: "https", to: "http", inList: true, want: true},
		"off the web, in any case":  {from: "http", to: "store", inList: true, checksums: verified(true), policy: true},
	} {
		dispatcher.AllowDowngrade = c.policy
		err := dispatcher.CheckStep(dispatch.Step{From: scripted.URL(c.from + "://a/"), To: scripted.URL(c.to + "://b/"), InList: c.inList}, c.checksums)
		if (err == nil) != c.want {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
