// Package hostlimit shares each host's budget of connections among files and
// segments, and shrinks it when the server pushes back.
//
// It may assume that each slot is released once.
package hostlimit

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// perConnection is how many transfers one connection counts for, on a host that multiplexes.
	// Servers commonly allow 100 or more.
	perConnection = 64

	// A shrunk budget grows again after each quiet period.
	quietPeriod = 3 * time.Second
	// A "busy" reply shrinks the budget only if another came within busyWindow.
	busyWindow = 30 * time.Second

	// Past this many hosts, idle ones are forgotten.
	maxHosts = 4096
)

// ErrFull reports that an Extra slot was wanted and none was free.
var ErrFull = errors.New("the host's connections are all in use")

// Admission says what to do when a host's budget is spent.
type Admission int

const (
	// Queue waits for a slot.
	Queue Admission = iota
	// Extra fails with ErrFull. It suits work that only adds speed.
	Extra
	// Paced takes a slot at once, and no Queue request waits for it. It suits a transfer whose end the
	// caller decides: a program that kept many open would wait for itself.
	Paced
)

// Table holds the budgets. It is safe for concurrent use.
type Table struct {
	// RealConnections, if not nil, returns how many of a host's slots can be connections of their own, or 0 for all.
	// No Extra slot is given beyond those, since it would add no speed. It must be set before any use.
	RealConnections func(origin string) int

	connections func(origin string) int
	maxHeld     int
	seed        maphash.Seed

	// mu guards the rest, and every host and slot.
	mu   sync.Mutex
	held int // slots, on all hosts
	// hosts is by a hash of the origin, since that is a part of a URL that may be long.
	hosts map[uint64]*host
	// sweep is the number of hosts at which the idle ones are next forgotten.
	sweep int
}

// host is the budget of one origin. It counts in units of one multiplexed transfer.
type host struct {
	// limit is the budget now, and ceiling the configured one.
	limit, ceiling int
	// extraCeiling is the most that may be in use with an Extra slot.
	extraCeiling int
	// paced is what Paced slots hold, and used what all others do.
	used, paced int
	multiplexes bool
	// adjusted is when limit last changed, and refused when the server last said that it was busy.
	adjusted, refused time.Time
	waiting           []*Slot
}

// Slot is a share of a host's budget.
type Slot struct {
	// Exclusive says that the transfer needs a connection outside any that is
	// shared or rationed.
	Exclusive bool

	table     *Table
	host      *host
	admission Admission
	weight    int
	granted   chan struct{}
}

// New returns a table that allows each host that many connections. It gives no
// Extra slot while maxHeld slots are held in all.
func New(connections func(origin string) int, maxHeld int) *Table {
	return &Table{connections: connections, maxHeld: maxHeld, seed: maphash.MakeSeed(), hosts: map[uint64]*host{}, sweep: maxHosts}
}

// Acquire takes a slot. An exclusive one costs a whole connection even where
// the host multiplexes.
func (t *Table) Acquire(ctx context.Context, origin string, admission Admission, exclusive bool) (*Slot, error) {
	s := new(Slot)
	if err := t.AcquireInto(ctx, s, origin, admission, exclusive); err != nil {
		return nil, err
	}
	return s, nil
}

// AcquireInto is Acquire for a caller that has room for the slot. That must be released only if there is no error.
func (t *Table) AcquireInto(ctx context.Context, s *Slot, origin string, admission Admission, exclusive bool) error {
	t.mu.Lock()
	h := t.host(origin)
	t.regrow(h)
	*s = Slot{Exclusive: exclusive && h.multiplexes, table: t, host: h, admission: admission}
	hasSurplus := t.held < t.maxHeld && len(h.waiting) == 0 && h.used+h.paced+h.cost(s) <= min(h.limit, h.extraCeiling)
	needsToWait := len(h.waiting) > 0 || !h.fits(s)
	switch {
	case admission == Extra && !hasSurplus:
		t.mu.Unlock()
		return ErrFull
	case admission != Queue || !needsToWait:
		t.grant(s)
		t.mu.Unlock()
		return nil
	}
	s.granted = make(chan struct{})
	h.waiting = append(h.waiting, s)
	t.mu.Unlock()

	select {
	case <-s.granted:
		return nil
	case <-ctx.Done():
		s.Release()
		return ctx.Err()
	}
}

// Capacity returns how many files the host can serve at once.
func (t *Table) Capacity(origin string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	h := t.hosts[maphash.String(t.seed, origin)]
	if h == nil {
		return t.connections(origin)
	}
	return max(1, h.limit/h.cost(&Slot{}))
}

// NoteServed records a good reply, and whether its connection can be shared.
func (s *Slot) NoteServed(shared bool) {
	t, h := s.table, s.host
	t.mu.Lock()
	defer t.mu.Unlock()
	if !s.Exclusive {
		h.multiplexes = shared
		s.setWeight(h.cost(s))
	}
	t.regrow(h)
	t.wake(h)
}

// regrow raises a shrunk budget by a step, if the host has been quiet.
func (t *Table) regrow(h *host) {
	if h.limit < h.ceiling && time.Since(h.adjusted) > quietPeriod {
		h.limit = min(h.ceiling, h.limit+max(h.cost(&Slot{}), h.limit/4))
		h.adjusted = time.Now()
		t.wake(h)
	}
}

// NoteBusy records that the server had no room for this slot's transfer. If it has said
// so before, what the other slots hold is as much as it will take. If they hold
// nothing, the number of connections is not the trouble.
func (s *Slot) NoteBusy() {
	t, h := s.table, s.host
	t.mu.Lock()
	defer t.mu.Unlock()
	others := h.used + h.paced - s.weight
	if others > 0 && time.Since(h.refused) < busyWindow {
		h.limit = min(h.limit, others)
		h.adjusted = time.Now()
	}
	h.refused = time.Now()
}

// HasWaiters reports that other transfers are waiting for a slot.
func (s *Slot) HasWaiters() bool {
	s.table.mu.Lock()
	defer s.table.mu.Unlock()
	return len(s.host.waiting) > 0
}

// Release gives the slot back.
func (s *Slot) Release() {
	t, h := s.table, s.host
	t.mu.Lock()
	defer t.mu.Unlock()
	if s.weight == 0 {
		h.waiting = slices.DeleteFunc(h.waiting, func(w *Slot) bool { return w == s })
	} else {
		t.held--
	}
	s.setWeight(0)
	t.wake(h)
}

// setWeight changes how much of the host's budget the slot holds.
func (s *Slot) setWeight(weight int) {
	count := &s.host.used
	if s.admission == Paced {
		count = &s.host.paced
	}
	*count += weight - s.weight
	s.weight = weight
}

func (t *Table) grant(s *Slot) {
	h := s.host
	// Paced transfers can overdraw the budget, and a handler's rationed pool
	// would then keep this one waiting for them.
	s.Exclusive = s.Exclusive || h.used+h.paced+h.cost(s) > h.ceiling
	s.setWeight(h.cost(s))
	t.held++
}

// wake grants the waiting slots in order, as far as they fit.
func (t *Table) wake(h *host) {
	for len(h.waiting) > 0 && h.fits(h.waiting[0]) {
		next := h.waiting[0]
		h.waiting = h.waiting[1:]
		t.grant(next)
		close(next.granted)
	}
}

func (t *Table) host(origin string) *host {
	key := maphash.String(t.seed, origin)
	if h := t.hosts[key]; h != nil {
		return h
	}
	if len(t.hosts) >= t.sweep {
		maps.DeleteFunc(t.hosts, func(_ uint64, h *host) bool { return h.used+h.paced == 0 })
		t.sweep = len(t.hosts) + maxHosts
	}
	ceiling := t.connections(origin) * perConnection
	h := &host{limit: ceiling, ceiling: ceiling, extraCeiling: ceiling}
	if t.RealConnections != nil {
		h.extraCeiling = cmp.Or(t.RealConnections(origin)*perConnection, ceiling)
	}
	t.hosts[key] = h
	return h
}

func (h *host) cost(s *Slot) int {
	if h.multiplexes && !s.Exclusive {
		return 1
	}
	return perConnection
}

func (h *host) fits(s *Slot) bool { return h.used == 0 || h.used+h.cost(s) <= h.limit }
