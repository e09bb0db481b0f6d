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
	// deadTime is how long a host counts as dead. It must end, since a batch may run for hours.
	deadTime = time.Minute
	// minOutages is how many transfers must see an outage before the host is blamed, and not their files.
	minOutages = 4
	// lastChances is how many more files then get one attempt each, in case only the first few were broken.
	lastChances = 32
)

// Host tracks whether one server works. It is safe for concurrent use.
type Host struct {
	// mu guards the rest.
	mu sync.Mutex
	// replied is when the server last gave a reply, or zero.
	replied time.Time
	// outages counts the transfers that have seen an outage since the last reply.
	outages int
	// failures counts the transfers that have failed for good, through the host's fault, since the last reply.
	failures int
	// deadErr, if not nil, is what Check returns until expires.
	deadErr error
	expires time.Time
}

// Check returns an error while the host counts as dead.
func (h *Host) Check() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.deadErr == nil || time.Now().After(h.expires) {
		return nil
	}
	return h.deadErr
}

// NoteResult records the result of an exchange. Any reply shows that the host works.
func (h *Host) NoteResult(err error) {
	if !isReply(err) {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.replied, h.outages, h.failures, h.deadErr = time.Now(), 0, 0, nil
}

// NoteOutage counts one more transfer that has seen an outage.
func (h *Host) NoteOutage() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.outages++
}

// MayBeRestarting reports that the server has worked, and that the outage affects more than one file.
func (h *Host) MayBeRestarting(outage error) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return !h.replied.IsZero() && (errors.Is(outage, fault.ErrUnreachable) || h.outages >= minOutages)
}

// IsSuspect reports that the host is probably dead, so that an outage is not worth a retry.
func (h *Host) IsSuspect() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.failures > 0 && time.Now().Before(h.expires)
}

// NoteFinalFailure records the failure that ended a transfer, and may mark the host as suspect or dead.
func (h *Host) NoteFinalFailure(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	certain := errors.Is(err, fault.ErrUnreachable) || fault.IsTLS(err)
	likely := IsOutage(err) && h.outages >= minOutages
	isHostsFault := certain || likely
	if !isHostsFault || time.Since(h.replied) < restartTime {
		return
	}
	h.failures++
	h.expires = time.Now().Add(deadTime)
	if certain || h.failures > lastChances {
		h.deadErr = fault.Mark(ErrNotTried, fmt.Errorf("not tried, since the host has just failed: %w", err))
	}
}
