package growth

import (
	"testing"
	"time"

	"github.com/fetch/fetch/internal/base/link"
)

func TestConnectionsAreAddedOnlyWhileTheyHelp(t *testing.T) {
	for name, c := range map[string]struct {
		perConnection, link, size int64
		want                      int
	}{
		"each connection is limited": {1 << 20, 1 << 30, 1 << 30, 8},
		"the link is the limit":      {1 << 30, 1 << 20, 1 << 30, 2},
		"the end is near":            {1 << 20, 1 << 30, 1 << 19, 1},
	} {
		var now time.Time
		var done int64
		growth := New(8, link.Info{}, now, 0)
		for i := 0; i < 100 && done < c.size; i++ {
			now, done = now.Add(time.Second/8), done+min(c.link, c.perConnection*int64(growth.Want))/8
			growth.Observe(now, done, c.size-done)
		}
		if growth.Want != c.want {
			t.Errorf("%s: got %d connections; want %d", name, growth.Want, c.want)
		}
	}
}

// nginx's limit_rate sends each connection's share of a second at once, and then nothing.
func TestAServerThatSendsInBurstsGetsEveryConnection(t *testing.T) {
	const burst, size, ticksASecond = 8 << 20, 1 << 30, 8
	var now time.Time
	var done int64
	var opened []int
	growth := New(8, link.Info{}, now, 0)
	for tick := range 2 * ticksASecond {
		for len(opened) < growth.Want {
			opened = append(opened, tick)
		}
		for _, start := range opened {
			if (tick-start)%ticksASecond == 0 {
				done += burst
			}
		}
		now = now.Add(time.Second / ticksASecond)
		growth.Observe(now, done, size-done)
	}
	if growth.Want != 8 {
		t.Errorf("got %d connections after two seconds", growth.Want)
	}
}

func TestAnOutageBringsNoCrowd(t *testing.T) {
	var now time.Time
	growth := New(16, link.Info{}, now, 0)
	for range 10 {
		now = now.Add(growthWindow)
		growth.Observe(now, 1<<20, 1<<30)
	}
	if growth.Want > 4 {
		t.Errorf("got %d connections", growth.Want)
	}
}

func TestOnlyAFarAndFastConnectionJumps(t *testing.T) {
	far, near := link.Info{Latency: 20 * time.Millisecond}, link.Info{Latency: time.Millisecond}
	for name, c := range map[string]struct {
		server        link.Info
		done, missing int64
		want          int
	}{
		"far and fast":    {far, 4 << 20, 1 << 30, 8},
		"near":            {near, 4 << 20, 1 << 30, 1},
		"slow":            {far, 1 << 20, 1 << 30, 1},
		"the end is near": {far, 4 << 20, 28 << 20, 1},
	} {
		var began time.Time
		growth := New(8, c.server, began, 0)
		if growth.Observe(began.Add(jumpWindow), c.done, c.missing); growth.Want != c.want {
			t.Errorf("%s: got %d connections; want %d", name, growth.Want, c.want)
		}
	}
}
