package dispatch

import (
	"context"
	"maps"
	"slices"

	"github.com/fetch/fetch/internal/dispatch/hostlimit"
	"github.com/fetch/fetch/uri"
)

// TakeTurns waits for a turn at the host of each URL, for work that will then go
// ahead at all of them without waiting. The turns are taken in one order, so that
// no two callers each hold what the other awaits.
func (d *Dispatcher) TakeTurns(ctx context.Context, urls ...*uri.URL) (release func(), err error) {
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
			return nil, err
		}
		slots = append(slots, slot)
	}
	return release, nil
}
