package hostlimit

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

const (
	origin = "https://example.org"
	ample  = 100
)

func take(t *testing.T, table *Table, admission Admission, n int) (slots []*Slot) {
	for range n {
		slot, err := table.Acquire(t.Context(), origin, admission, false)
		if err != nil {
			t.Fatal(err)
		}
		slots = append(slots, slot)
	}
	return slots
}

func TestWhoIsAdmittedToAFullHost(t *testing.T) {
	for name, c := range map[string]struct {
		holders, comer Admission
		origin         string
		want           error
	}{
		"a file waits":                      {Queue, Queue, origin, context.DeadlineExceeded},
		"an extra is refused":               {Queue, Extra, origin, ErrFull},
		"a paced one goes ahead":            {Queue, Paced, origin, nil},
		"paced ones hold no file up":        {Paced, Queue, origin, nil},
		"paced ones leave an extra no room": {Paced, Extra, origin, ErrFull},
		"another host has its own budget":   {Queue, Extra, "https://example.com", nil},
	} {
		synctest.Test(t, func(t *testing.T) {
			table := New(each(2), ample)
			take(t, table, c.holders, 2)
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			_, err := table.Acquire(ctx, c.origin, c.comer, false)
			if !errors.Is(err, c.want) {
				t.Errorf("%s: got %v", name, err)
			}
		})
	}
}

func TestWaitersAreServedInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table, served := New(each(1), ample), make(chan int, 3)
		holder := take(t, table, Queue, 1)[0]
		for i := range cap(served) {
			go func() {
				slot := take(t, table, Queue, 1)[0]
				served <- i
				slot.Release()
			}()
			synctest.Wait()
		}
		if !holder.HasWaiters() || len(served) > 0 {
			t.Error("nobody is waiting")
		}
		holder.Release()
		for want := range cap(served) {
			got := <-served
			if got != want {
				t.Errorf("waiter %d came in place of %d", got, want)
			}
		}
	})
}

func TestCapacityFollowsTheServer(t *testing.T) {
	for name, c := range map[string]struct {
		story func(slots []*Slot)
		want  int
	}{
		"at first":         {func([]*Slot) {}, 4},
		"it multiplexes":   {func(s []*Slot) { s[0].NoteServed(true) }, 4 * perConnection},
		"it refuses one":   {func(s []*Slot) { s[2].NoteBusy() }, 4},
		"it refuses twice": {refuseTwice, 2},
		"it refuses now and then": {func(s []*Slot) {
			s[2].NoteBusy()
			time.Sleep(busyWindow)
			s[2].NoteBusy()
		}, 4},
		"it refuses a lone transfer": {func(s []*Slot) {
			s[0].Release()
			s[1].Release()
			refuseTwice(s)
		}, 4},
		"it serves again at once": {func(s []*Slot) {
			refuseTwice(s)
			s[0].NoteServed(false)
		}, 2},
		"it serves again later": {func(s []*Slot) {
			refuseTwice(s)
			time.Sleep(quietPeriod + 1)
			s[0].NoteServed(false)
		}, 3},
		"a long transfer wants an extra later": {func(s []*Slot) {
			refuseTwice(s)
			time.Sleep(quietPeriod + 1)
			_, _ = s[0].table.Acquire(context.Background(), origin, Extra, false)
		}, 3},
	} {
		synctest.Test(t, func(t *testing.T) {
			table := New(each(4), ample)
			c.story(take(t, table, Queue, 3))
			got := table.Capacity(origin)
			if got != c.want {
				t.Errorf("%s: got %d; want %d", name, got, c.want)
			}
		})
	}
}

func refuseTwice(slots []*Slot) {
	slots[2].NoteBusy()
	slots[2].NoteBusy()
}

func TestExtraSlotsFitTheLimitOfAllHosts(t *testing.T) {
	table := New(each(4), 2)
	held := take(t, table, Queue, 2)
	_, full := table.Acquire(t.Context(), "https://example.com", Extra, false)
	held[0].Release()
	_, free := table.Acquire(t.Context(), "https://example.com", Extra, false)
	if !errors.Is(full, ErrFull) || free != nil {
		t.Errorf("got %v, and then %v", full, free)
	}
}

func each(connections int) func(string) int { return func(string) int { return connections } }

func TestNoExtraIsGivenBeyondTheRealConnections(t *testing.T) {
	table := New(func(string) int { return 10 }, ample)
	table.RealConnections = func(string) int { return 2 }
	take(t, table, Queue, 1)
	take(t, table, Extra, 1)
	if _, err := table.Acquire(t.Context(), origin, Extra, false); !errors.Is(err, ErrFull) {
		t.Errorf("got %v", err)
	}
	take(t, table, Queue, 8)
}
