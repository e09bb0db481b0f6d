package health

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
	// So many more files get one attempt each, in case the first were merely broken.
	lastChances = 32
)

// Host is whether one server works. It is safe for concurrent use.
type Host struct {
	// mu guards the rest.
	mu      sync.Mutex
	replied time.Time
	// stranded counts the transfers that have met an outage since the last reply.
	stranded int
	// suspected counts the transfers that have been given up since the host fell under suspicion.
	suspected int
	verdict   error
	expires   time.Time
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
	h.replied, h.stranded, h.suspected, h.verdict = time.Now(), 0, 0, nil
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

// IsSuspect reports that an outage is no longer worth a second attempt.
func (h *Host) IsSuspect() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.suspected > 0 && time.Now().Before(h.expires)
}

// GiveUp takes the failure that ended a transfer.
func (h *Host) GiveUp(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	certain := errors.Is(err, fault.ErrUnreachable) || fault.IsTLS(err)
	likely := IsOutage(err) && h.stranded >= several
	if !certain && !likely || time.Since(h.replied) < restartTime {
		return
	}
	h.suspected++
	h.expires = time.Now().Add(verdictTime)
	if certain || h.suspected > lastChances {
		h.verdict = fault.Mark(ErrNotTried, fmt.Errorf("not tried, since the host has just failed: %w", err))
	}
}
