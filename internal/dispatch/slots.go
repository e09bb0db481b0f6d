package dispatch

import (
	"context"
	"maps"
	"slices"

	"github.com/fetch/fetch/internal/dispatch/hostlimit"
	"github.com/fetch/fetch/uri"
)

type slotsKey struct{}

// holdsSlots reports a context from AcquireSlots. Its work must not wait for another slot, since it could be waiting for itself.
func holdsSlots(ctx context.Context) bool { return ctx.Value(slotsKey{}) != nil }

// AcquireSlots waits for a connection slot at the host of each URL. Work under the context that it
// returns, an authorizer's calls included, then goes ahead without waiting. The slots are
// taken in sorted order, so that two callers cannot deadlock.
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
	return context.WithValue(ctx, slotsKey{}, true), release, nil
}
