// Package retry keeps the one budget of attempts that all the layers of a
// transfer spend, so that their retries never multiply.
package retry

import (
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
)

const (
	// MaxRetryAfter is the longest wait that a server may ask for.
	MaxRetryAfter = 5 * time.Minute
	maxBackoff    = 30 * time.Second
)

// Policy says how hard to try.
type Policy struct {
	// Attempts is how many attempts in a row may fail without progress.
	Attempts int
	// Wait is the first pause. Each later one is twice as long.
	Wait time.Duration
}

// Budget counts a transfer's attempts. It is safe for concurrent use.
type Budget struct {
	Policy

	mu       sync.Mutex
	failed   int // since the last progress
	retries  int // in all
	advanced bool
}

// Refill notes that the transfer reached a new furthest byte.
func (b *Budget) Refill() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.failed, b.advanced = 0, true
}

// Next charges a failed attempt, and says whether and when to try again.
// A refusal stands until the next Refill, so each layer may ask in turn.
func (b *Budget) Next(err error) (wait time.Duration, ok bool) {
	if b.Attempts <= 1 || !fault.IsTransient(err) {
		return 0, false
	}
	if transient, ok := errors.AsType[*schemes.TransientError](err); ok {
		wait = transient.RetryAfter
	}
	if wait > MaxRetryAfter {
		return 0, false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.advanced {
		b.advanced = false
	} else {
		b.failed++
		if b.failed >= b.Attempts {
			return 0, false
		}
		wait = max(wait, b.Backoff(b.failed))
	}
	b.retries++
	return wait, true
}

// Restart counts an attempt that starts again from the first byte.
func (b *Budget) Restart() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.retries++
	b.advanced = false
}

// Made returns the number of attempts so far.
func (b *Budget) Made() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.retries + 1
}

// Backoff returns the pause after the nth failure in a row. It is jittered,
// so that clients that failed together do not return together.
func (p Policy) Backoff(n int) time.Duration {
	wait := min(p.Wait, maxBackoff)
	for ; n > 1 && wait < maxBackoff; n-- {
		wait = min(2*wait, maxBackoff)
	}
	return wait*3/4 + rand.N(wait/2+1)
}
