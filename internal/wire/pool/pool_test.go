package pool

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// fixture is a pool of numbered connections, and a record of those that it has closed.
type fixture struct {
	*Pool[string, int]
	t      *testing.T
	mu     sync.Mutex
	closed []int
}

func withPool(t *testing.T, maxIdle int, test func(f *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{t: t}
		f.Pool = New[string](maxIdle, func(conn int) {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.closed = append(f.closed, conn)
		})
		test(f)
	})
}

// wantGet takes 0 to mean that the pool has no connection.
func (f *fixture) wantGet(key string, want int) {
	f.t.Helper()
	if got, ok := f.Get(key); got != want || ok != (want != 0) {
		f.t.Errorf("Get(%q) = %d, %t; want %d", key, got, ok, want)
	}
}

func (f *fixture) wantClosed(want ...int) {
	f.t.Helper()
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	if got := slices.Sorted(slices.Values(f.closed)); !slices.Equal(got, want) {
		f.t.Errorf("closed %v; want %v", got, want)
	}
}

func TestGetReturnsTheNewestConnectionOfItsKeyOnce(t *testing.T) {
	withPool(t, 8, func(f *fixture) {
		f.Put("ann", 1)
		f.Put("ann", 2)
		f.Put("bob", 3)
		f.wantGet("eve", 0)
		f.wantGet("ann", 2)
		f.wantGet("ann", 1)
		f.wantGet("ann", 0)
		f.wantGet("bob", 3)
		time.Sleep(2 * idleTimeout)
		f.wantClosed()
	})
}

func TestAFullPoolClosesTheNewConnection(t *testing.T) {
	withPool(t, 2, func(f *fixture) {
		f.Put("ann", 1)
		f.Put("bob", 2)
		f.Put("ann", 3)
		f.wantClosed(3)
		f.wantGet("ann", 1)
	})
}

func TestTheIdleTimeoutRunsFromTheLastUse(t *testing.T) {
	withPool(t, 8, func(f *fixture) {
		f.Put("ann", 1)
		f.Put("bob", 2)
		time.Sleep(idleTimeout - time.Second)
		f.wantGet("bob", 2)
		f.Put("bob", 2)
		f.wantClosed()
		time.Sleep(time.Second)
		f.wantClosed(1)
		f.wantGet("ann", 0)
		time.Sleep(idleTimeout)
		f.wantClosed(1, 2)
	})
}

func TestCloseIdleLeavesThePoolUsableAndCloseDoesNot(t *testing.T) {
	withPool(t, 8, func(f *fixture) {
		f.Put("ann", 1)
		f.CloseIdle()
		f.Put("ann", 2)
		f.wantClosed(1)
		f.Close()
		f.Put("ann", 3)
		f.wantGet("ann", 0)
		time.Sleep(2 * idleTimeout)
		f.wantClosed(1, 2, 3)
	})
}

func TestAConnectionThatExpiresAsItIsTakenIsEitherUsedOrClosed(t *testing.T) {
	for range 100 {
		withPool(t, 8, func(f *fixture) {
			f.Put("ann", 1)
			time.Sleep(idleTimeout)
			if _, ok := f.Get("ann"); ok {
				f.wantClosed()
			} else {
				f.wantClosed(1)
			}
		})
	}
}

func TestASlowCloseDoesNotBlockThePool(t *testing.T) {
	synctest.Test(t, func(*testing.T) {
		var p *Pool[string, int]
		p = New[string](1, func(int) { p.Get("bob") }) // deadlocks if the lock is held
		p.Put("ann", 1)
		p.Put("ann", 2)
		time.Sleep(2 * idleTimeout)
		p.Put("ann", 3)
		p.Close()
	})
}
