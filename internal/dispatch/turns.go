package dispatch

import (
	"context"
	"maps"
	"slices"

	"github.com/fetch/fetch/internal/dispatch/hostlimit"
	"github.com/fetch/fetch/uri"
)

type turnsKey struct{}

// holdsTurns reports work that must not wait at a host, since it could be waiting for itself.
func holdsTurns(ctx context.Context) bool { return ctx.Value(turnsKey{}) != nil }

// AcquireSlots waits for a turn at the host of each URL. Work under the context that it
// returns, an authorizer's calls included, then goes ahead without waiting. The turns are
// taken in one order, so that no two callers each hold what the other awaits.
func (d *Dispatcher) AcquireSlots(ctx context.Context, urls ...*uri.URL) (held context.Context, release func(), err error) {
	origins := map[string]bool{}
	for _, u := range urls {
		if u.Host() != "" {
			origins[u.Origin()] = true
		}
	}
	var slots []*hostlimit.Slot
	release = func() {
		for _, slot := range slots {
			slot.Release()
		}
	}
	for _, origin := range slices.Sorted(maps.Keys(origins)) {
		slot, err := d.Hosts.Acquire(ctx, origin, hostlimit.Queue, false)
		if err != nil {
			release()
			return nil, nil, err
		}
		slots = append(slots, slot)
	}
	return context.WithValue(ctx, turnsKey{}, true), release, nil
}
