package standing

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
)

const (
	// restartTime is how long a server that has worked may be silent, and not be dead.
	restartTime = time.Minute
	// verdictTime is how long a dead host is left alone. A list may come slowly, for hours.
	verdictTime = time.Minute
	// several transfers must fail before it is the host's fault, and not their files'.
	several = 4
)

// Host is whether one server works. It is safe for concurrent use.
type Host struct {
	// mu guards the rest.
	mu      sync.Mutex
	replied time.Time
	// stranded counts the transfers that have met an outage since the last reply.
	stranded int
	verdict  error
	expires  time.Time
}

// Check returns an error while the host counts as dead.
func (h *Host) Check() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.verdict == nil || time.Now().After(h.expires) {
		return nil
	}
	return h.verdict
}

// Note takes the outcome of an exchange.
func (h *Host) Note(err error) {
	if !isReply(err) {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.replied, h.stranded, h.verdict = time.Now(), 0, nil
}

// Strand counts one more transfer that has met an outage.
func (h *Host) Strand() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stranded++
}

// MayBeRestarting reports that the server has worked, and that the outage is not one file's.
func (h *Host) MayBeRestarting(outage error) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return !h.replied.IsZero() && (errors.Is(outage, fault.ErrUnreachable) || h.stranded >= several)
}

// GiveUp takes the failure that ended a transfer, and whether that was tried again.
func (h *Host) GiveUp(err error, retried bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	failsAll := errors.Is(err, fault.ErrUnreachable) || fault.IsTLS(err) || IsOutage(err) && retried && h.stranded >= several
	if failsAll && time.Since(h.replied) >= restartTime {
		h.verdict = fault.Mark(ErrNotTried, fmt.Errorf("not tried, since the host has just failed: %w", err))
		h.expires = time.Now().Add(verdictTime)
	}
}
