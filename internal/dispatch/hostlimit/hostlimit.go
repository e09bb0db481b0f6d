// Package hostlimit shares each host's budget of connections among files and
// segments, and shrinks it when the server pushes back.
//
// It may assume that each slot is released once.
package hostlimit

import (
	"context"
	"errors"
	"hash/maphash"
	"slices"
	"sync"
	"time"
)

const (
	// A connection is worth this many transfers on a host that multiplexes.
	// Servers commonly allow 100 or more.
	connection = 64

	// A shrunk budget grows again after each quiet period.
	quietPeriod = 3 * time.Second
	// A refusal is put down to chance unless another came within this time.
	grudgeTime = 30 * time.Second

	// Past this many hosts, idle ones are forgotten.
	maxHosts = 4096
)

// ErrFull reports that a spare slot was wanted and none was free.
var ErrFull = errors.New("the host's connections are all in use")

// Admission says what to do when a host's budget is spent.
type Admission int

const (
	// Queue waits for a slot.
	Queue Admission = iota
	// Extra fails with ErrFull. It suits work that only adds speed.
	Extra
	// Paced goes ahead, and holds nobody up. It suits a transfer whose end the
	// caller decides: a program that kept many open would wait for itself.
	Paced
)

// Table holds the budgets. It is safe for concurrent use.
type Table struct {
	connections func(origin string) int
	room        int
	seed        maphash.Seed

	// mu guards the rest, and every host and slot.
	mu   sync.Mutex
	held int // slots, on all hosts
	// hosts is by a hash of the origin, since that is a part of a URL that may be long.
	hosts map[uint64]*host
	sweep int
}

// host counts in units of one multiplexed transfer.
type host struct {
	limit, ceiling    int
	used, paced       int
	multiplexes       bool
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
// spare slot while room slots are held in all.
func New(connections func(origin string) int, room int) *Table {
	return &Table{connections: connections, room: room, seed: maphash.MakeSeed(), hosts: map[uint64]*host{}, sweep: maxHosts}
}

// Acquire takes a slot. An exclusive one costs a whole connection even where
// the host multiplexes.
func (t *Table) Acquire(ctx context.Context, origin string, admission Admission, exclusive bool) (*Slot, error) {
	t.mu.Lock()
	h := t.host(origin)
	t.regrow(h)
	s := &Slot{Exclusive: exclusive && h.multiplexes, table: t, host: h, admission: admission}
	switch {
	case admission == Extra && (t.held >= t.room || len(h.waiting) > 0 || h.used+h.paced+h.cost(s) > h.limit):
		t.mu.Unlock()
		return nil, ErrFull
	case admission != Queue || len(h.waiting) == 0 && h.fits(s):
		t.grant(s)
		t.mu.Unlock()
		return s, nil
	}
	s.granted = make(chan struct{})
	h.waiting = append(h.waiting, s)
	t.mu.Unlock()

	select {
	case <-s.granted:
		return s, nil
	case <-ctx.Done():
		s.Release()
		return nil, ctx.Err()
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

// Served notes a good reply, and whether its connection can be shared.
func (s *Slot) Served(shared bool) {
	t, h := s.table, s.host
	t.mu.Lock()
	defer t.mu.Unlock()
	if !s.Exclusive {
		h.multiplexes = shared
		s.reweigh(h.cost(s))
	}
	t.regrow(h)
	t.wake(h)
}

func (t *Table) regrow(h *host) {
	if h.limit < h.ceiling && time.Since(h.adjusted) > quietPeriod {
		h.limit = min(h.ceiling, h.limit+max(h.cost(&Slot{}), h.limit/4))
		h.adjusted = time.Now()
		t.wake(h)
	}
}

// Refused notes that the server had no room for this slot's transfer. If it has said
// so before, what the other slots hold is as much as it will take. If they hold
// nothing, the number of connections is not the trouble.
func (s *Slot) Refused() {
	t, h := s.table, s.host
	t.mu.Lock()
	defer t.mu.Unlock()
	others := h.used + h.paced - s.weight
	if others > 0 && time.Since(h.refused) < grudgeTime {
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
	s.reweigh(0)
	t.wake(h)
}

func (s *Slot) reweigh(weight int) {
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
	s.reweigh(h.cost(s))
	t.held++
}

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
		for name, h := range t.hosts {
			if h.used+h.paced == 0 {
				delete(t.hosts, name)
			}
		}
		t.sweep = len(t.hosts) + maxHosts
	}
	ceiling := t.connections(origin) * connection
	h := &host{limit: ceiling, ceiling: ceiling}
	t.hosts[key] = h
	return h
}

func (h *host) cost(s *Slot) int {
	if h.multiplexes && !s.Exclusive {
		return 1
	}
	return connection
}

func (h *host) fits(s *Slot) bool { return h.used == 0 || h.used+h.cost(s) <= h.limit }
