// Package retry keeps the one budget of attempts that all the layers of a
// transfer spend, so that their retries never multiply.
//
// It may assume that each failure is charged once, and that its caller does the
// waiting.
package retry

import (
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
)

const (
	// MaxRetryAfter is the longest wait that a server may ask for.
	MaxRetryAfter  = 5 * time.Minute
	maxBackoff     = 30 * time.Second
	maxSlowBackoff = 45 * time.Second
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

	// mu guards the rest.
	mu sync.Mutex
	// held is how many bytes the transfer has now, and most is the furthest that it has ever come.
	held, most int64
	// advanced says that a new furthest byte came after the last failure.
	advanced bool
	// failed counts the attempts that are charged, and restarts those of them
	// that no progress refunds: a source that keeps growing always gives more.
	failed, restarts int
	retries          int // in all
}

// Gain records n more bytes. The count of failures resets when the transfer passes its furthest point so far.
func (b *Budget) Gain(n int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.held += n
	if b.held > b.most {
		b.most = b.held
		b.failed = b.restarts
		b.advanced = true
	}
}

// Next charges a failed attempt, and says whether and when to try again.
// Once it has said no, it does so until there is progress, so each layer may ask in turn.
func (b *Budget) Next(err error) (wait time.Duration, ok bool) { return b.next(err, b.Backoff) }

// NextSlowly is Next for a server that may be restarting. It allows no more attempts,
// but spreads them over a longer time.
func (b *Budget) NextSlowly(err error) (wait time.Duration, ok bool) {
	return b.next(err, b.steepBackoff)
}

// HasGained reports that the transfer has ever had a byte.
func (b *Budget) HasGained() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.most > 0
}

func (b *Budget) next(err error, backoff func(n int) time.Duration) (wait time.Duration, ok bool) {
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
		wait = max(wait, backoff(b.failed))
	}
	b.retries++
	return wait, true
}

// Restart gives up the bytes so far, and says whether and when to start again.
// One that is not charged is always allowed.
func (b *Budget) Restart(charged bool) (wait time.Duration, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.held = 0
	b.advanced = false
	if charged {
		b.failed++
		b.restarts++
	}
	if charged && b.failed >= b.Attempts {
		return 0, false
	}
	b.retries++
	if b.restarts > 1 {
		wait = b.Backoff(b.restarts - 1)
	}
	return wait, true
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
	wait := p.Wait
	for ; n > 1 && wait < maxBackoff; n-- {
		wait = min(2*wait, maxBackoff)
	}
	return wait*3/4 + rand.N(wait/2+1)
}

// steepBackoff grows with the cube of n. By default the first pause is still under
// a second, and four of them last 72 seconds.
func (p Policy) steepBackoff(n int) time.Duration {
	wait := time.Duration(min(1.5*math.Pow(float64(n), 3)*float64(p.Wait), float64(maxSlowBackoff)))
	return wait + rand.N(wait/10+1)
}
