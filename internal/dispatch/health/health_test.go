package health

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
)

var (
	errUnreachable = fault.Mark(fault.ErrUnreachable, fault.ErrNetwork)
	errBadGateway  = &schemes.StatusError{Code: 502}
	ann            = Account{Origin: "https://h", Credential: schemes.Credential{User: "ann", Password: "pw"}}
)

func TestWhatIsAnOutage(t *testing.T) {
	for err, want := range map[error]bool{
		errUnreachable: true, errBadGateway: true, io.ErrUnexpectedEOF: true, &schemes.StatusError{Code: 421}: true,
		&schemes.StatusError{Code: 500}: false, fs.ErrNotExist: false, context.Canceled: false,
	} {
		if IsOutage(err) != want {
			t.Errorf("%#v: want %v", err, want)
		}
	}
}

func TestWhenAHostCountsAsDead(t *testing.T) {
	fail := func(h *Host, transfers int, err error) {
		for range transfers {
			h.NoteOutage()
			h.NoteFinalFailure(err)
		}
	}
	for name, c := range map[string]struct {
		history       func(h *Host)
		suspect, dead bool
	}{
		"unreachable":             {func(h *Host) { fail(h, 1, errUnreachable) }, true, true},
		"a few broken files":      {func(h *Host) { fail(h, minOutages-1, errBadGateway) }, false, false},
		"more of them":            {func(h *Host) { fail(h, minOutages, errBadGateway) }, true, false},
		"past their last chances": {func(h *Host) { fail(h, minOutages+maxFailuresAfterOutage, errBadGateway) }, true, true},
		"missing files":           {func(h *Host) { fail(h, 100, fs.ErrNotExist) }, false, false},
		"it may be restarting":    {func(h *Host) { h.NoteResult(nil); fail(h, 1, errUnreachable) }, false, false},
		"it replied long ago":     {func(h *Host) { h.NoteResult(nil); time.Sleep(restartTime); fail(h, 1, errUnreachable) }, true, true},
		"it failed long ago":      {func(h *Host) { fail(h, 1, errUnreachable); time.Sleep(deadTime + 1) }, false, false},
		"it has since said a 404": {func(h *Host) { fail(h, 1, errUnreachable); h.NoteResult(fs.ErrNotExist) }, false, false},
		"a gateway spoke for it":  {func(h *Host) { fail(h, 1, errUnreachable); h.NoteResult(errBadGateway) }, true, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			var tracker Tracker
			c.history(tracker.Host("a"))
			h := tracker.Host("a")
			if h.IsSuspect() != c.suspect || errors.Is(h.Check(), ErrNotTried) != c.dead || tracker.Host("b").Check() != nil {
				t.Errorf("%s: suspect is %v, and the check gives %v", name, h.IsSuspect(), h.Check())
			}
		})
	}
}

func TestHowOftenALoginIsTried(t *testing.T) {
	const requests = 10
	atProxy := Account{Origin: "proxy", Credential: ann.Credential, AtProxy: true}
	for name, c := range map[string]struct {
		account Account
		result  error
		// rounds is how many requests in a row it takes to make all the tries.
		tries, rounds int
	}{
		"accepted":                  {ann, nil, requests, 2},
		"refused":                   {ann, schemes.ErrLogin, maxTries, maxTries},
		"not shown to work":         {ann, fs.ErrNotExist, requests, requests},
		"refused by the proxy":      {atProxy, fault.ErrProxyLogin, maxTries, maxTries},
		"behind a proxy that fails": {ann, fault.ErrProxyLogin, requests, requests},
		"anonymous":                 {Account{Origin: ann.Origin}, schemes.ErrLogin, requests, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			var tracker Tracker
			var tries atomic.Int32
			var all sync.WaitGroup
			began := time.Now()
			for range requests {
				all.Go(func() {
					if done, err := tracker.Login(c.account).Try(t.Context()); err == nil {
						tries.Add(1)
						time.Sleep(time.Second)
						done(c.result)
					}
				})
			}
			all.Wait()
			if rounds := int(time.Since(began) / time.Second); int(tries.Load()) != c.tries || rounds != c.rounds {
				t.Errorf("%s: got %d tries in %d rounds", name, tries.Load(), rounds)
			}
		})
	}
}

func TestAWaitToTryALoginCanBeCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		login := new(Tracker).Login(ann)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, first := login.Try(ctx)
		if _, second := login.Try(ctx); first != nil || !errors.Is(second, context.DeadlineExceeded) {
			t.Errorf("got %v, and then %v", first, second)
		}
	})
}
