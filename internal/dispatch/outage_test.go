package dispatch_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/dispatch/health"
	"github.com/fetch/fetch/internal/testkit/scripted"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

var (
	unreachable = scripted.Fail(fault.Mark(fault.ErrUnreachable, fault.ErrNetwork))
	hungUp      = scripted.Fail(io.ErrUnexpectedEOF)
	badGateway  = scripted.Fail(&schemes.TransientError{Err: &schemes.StatusError{Code: 502}})
	gone        = scripted.Fail(&schemes.StatusError{Code: 410, Kind: fs.ErrNotExist})
	wrongLogin  = scripted.Fail(schemes.ErrLogin)
)

// downFor fails for a time from now, and then serves.
func downFor(outage time.Duration, failure scripted.Reply) scripted.Reply {
	back := time.Now().Add(outage)
	return func(ctx context.Context, req *schemes.Request) (*schemes.Response, error) {
		if time.Now().Before(back) {
			return failure(ctx, req)
		}
		return served(ctx, req)
	}
}

// batch has a client's default pauses.
type batch struct {
	dispatcher *dispatch.Dispatcher
	tracker    health.Tracker
}

func newBatch(handler schemes.Handler) *batch {
	b := &batch{dispatcher: scripted.Dispatcher(handler)}
	b.dispatcher.Retry.Wait = 500 * time.Millisecond
	return b
}

func (b *batch) transfer(url string) *dispatch.Transfer {
	u := scripted.URL(url)
	return b.dispatcher.Transfer(u, &dispatch.Access{Home: u, Health: &b.tracker})
}

// openMany opens url 100 times, a few at once, and counts the failures.
func (b *batch) openMany(ctx context.Context, url string) int32 {
	var failed atomic.Int32
	var workers sync.WaitGroup
	for range scripted.Connections {
		workers.Go(func() {
			for range 100 / scripted.Connections {
				if open(ctx, b.transfer(url)) != nil {
					failed.Add(1)
				}
			}
		})
	}
	workers.Wait()
	return failed.Load()
}

func TestProgressOutlastsARestart(t *testing.T) {
	for name, c := range map[string]struct {
		failure scripted.Reply
		outage  time.Duration
		gained  int64
		works   bool
		most    time.Duration
	}{
		"refused connections": {unreachable, 65 * time.Second, 1, true, 67 * time.Second},
		"a short restart":     {unreachable, 8 * time.Second, 1, true, 10 * time.Second},
		"no replies":          {hungUp, 65 * time.Second, 1, true, 80 * time.Second},
		"behind a gateway":    {badGateway, 65 * time.Second, 1, true, 80 * time.Second},
		"for good":            {unreachable, time.Hour, 1, false, 80 * time.Second},
		"with no progress":    {unreachable, time.Minute, 0, false, 10 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			transfer, began := newBatch(scripted.New(downFor(c.outage, c.failure))).transfer("https://home/f"), time.Now()
			transfer.Budget.Gain(c.gained)
			err := errors.Join(transfer.Retry(t.Context(), io.ErrUnexpectedEOF), open(t.Context(), transfer))
			if (err == nil) != c.works || time.Since(began) > c.most || transfer.Budget.Made() > 1+scripted.Attempts {
				t.Errorf("%s: got %v, after %s and %d attempts", name, err, time.Since(began), transfer.Budget.Made())
			}
		})
	}
}

func TestWhatABatchFindsOut(t *testing.T) {
	const oneRound = scripted.Connections * scripted.Attempts
	for name, c := range map[string]struct {
		url          string
		script       func() script
		failed       int32
		mostRequests int
	}{
		"a dead host":                  {"https://home/", func() script { return script{unreachable} }, 100, oneRound},
		"one that hangs up":            {"https://home/", func() script { return script{hungUp} }, 100, oneRound + 40},
		"a dead gateway":               {"https://home/", func() script { return script{badGateway} }, 100, oneRound + 40},
		"a bad certificate":            {"https://home/", func() script { return script{scripted.Fail(schemes.ErrTLS)} }, 100, scripted.Connections},
		"a host that dies":             {"https://home/", func() script { return script{served, badGateway} }, 99, 2*oneRound + 40},
		"a few broken files":           {"https://home/", func() script { return append(slices.Repeat(script{badGateway}, oneRound+8), served) }, 12, 130},
		"a password behind a redirect": {"https://ann:x@home/", func() script { return script{gone, scripted.Redirect("https://home/g"), wrongLogin} }, 100, 4},
		"one that restarts":            {"https://home/", func() script { return script{served, downFor(time.Minute, unreachable)} }, 0, 300},
		"a wrong password":             {"ftp://ann:x@home/", func() script { return script{wrongLogin} }, 100, 2},
		"no anonymous logins":          {"ftp://home/", func() script { return script{wrongLogin} }, 100, 1 + scripted.Connections},
		"one private file":             {"https://ann:x@home/", func() script { return script{wrongLogin, served} }, 1, 100},
		"forbidden files":              {"ftp://ann:x@home/", func() script { return script{refused, refused, refused, served} }, 3, 100},
		"a login after a blip":         {"ftp://ann:x@home/", func() script { return script{hungUp, hungUp, hungUp, served} }, 0, 103},
	} {
		synctest.Test(t, func(t *testing.T) {
			handler := scripted.New(c.script()...)
			b := newBatch(handler)
			failed := b.openMany(t.Context(), c.url)
			requests := len(handler.Requests())
			if failed != c.failed || requests > c.mostRequests {
				t.Errorf("%s: %d failed, after %d requests", name, failed, requests)
			}
			_ = open(t.Context(), b.transfer("ftp://ann:x@other/"))
			if len(handler.Requests()) == requests {
				t.Errorf("%s: another host was not asked", name)
			}
		})
	}
}

func TestOneBrokenFileIsNotItsHostsFault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, began := newBatch(scripted.New(served, hungUp, hungUp, hungUp, hungUp, hungUp, served)), time.Now()
		var failed []bool
		for range 3 {
			failed = append(failed, open(t.Context(), b.transfer("https://home/")) != nil)
		}
		if fmt.Sprint(failed) != "[false true false]" || time.Since(began) > 10*time.Second {
			t.Errorf("got %v after %s", failed, time.Since(began))
		}
	})
}

func TestADeadHostIsAskedAgainLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBatch(scripted.New(downFor(30*time.Second, unreachable)))
		_ = open(t.Context(), b.transfer("https://home/a"))
		soon := open(t.Context(), b.transfer("https://home/b"))
		time.Sleep(time.Minute + 1)
		later := open(t.Context(), b.transfer("https://home/c"))
		if !errors.Is(soon, health.ErrNotTried) || !errors.Is(soon, fault.ErrNetwork) || later != nil {
			t.Errorf("got %v, and then %v", soon, later)
		}
	})
}

// retrying lets a reply try again by itself, as the HTTP handler does.
func retrying(handler schemes.Handler) scripted.Reply {
	return func(ctx context.Context, req *schemes.Request) (*schemes.Response, error) {
		for {
			resp, err := handler.Open(ctx, req)
			if err == nil {
				return resp, nil
			}
			wait, again := req.Retry(err)
			if !again {
				return nil, err
			}
			time.Sleep(wait)
		}
	}
}

func TestAFailingMirrorIsLeft(t *testing.T) {
	first, second := scripted.Redirect("https://one/f"), scripted.Redirect("https://two/f")
	for name, c := range map[string]struct {
		script script
		want   string
	}{
		"after a second chance": {script{first, badGateway, badGateway, second, served}, "[home one one home two]"},
		"at once, if dead":      {script{first, unreachable, second, served}, "[home one home two]"},
		"unless it recovers":    {script{first, badGateway, served}, "[home one one]"},
		"or the link is spent":  {script{first, unreachable, gone, served}, "[home one home one]"},
	} {
		synctest.Test(t, func(t *testing.T) {
			handler := scripted.New(c.script...)
			err := open(t.Context(), newBatch(retrying(handler)).transfer("https://home/f"))
			if err != nil || hostsAsked(handler) != c.want {
				t.Errorf("%s: got %s, %v", name, hostsAsked(handler), err)
			}
		})
	}
}

func hostsAsked(handler *scripted.Handler) string {
	var hosts []string
	for _, req := range handler.Requests() {
		hosts = append(hosts, req.URL.Host())
	}
	return fmt.Sprint(hosts)
}

func TestASilentHostHoldsUpNoOtherBehindAProxy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, began := newBatch(scripted.New(scripted.Hang, served)), time.Now()
		b.dispatcher.Proxy = func(*uri.URL) *url.URL { return &url.URL{Host: "proxy", User: url.User("ann")} }
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go func() { _ = open(ctx, b.transfer("https://silent/")) }()
		synctest.Wait()
		err := open(ctx, b.transfer("https://home/"))
		if err != nil || time.Since(began) > 5*time.Second {
			t.Errorf("got %v after %s", err, time.Since(began))
		}
	})
}
