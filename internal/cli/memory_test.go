package cli

import "testing"

func TestThePaceOfCollectionFollowsTheHeap(t *testing.T) {
	for _, c := range []struct {
		command commandSet
		live    int64
		want    int
	}{
		{cmdGet, 0, mostGCPercent},
		{cmdGet, smallHeap / 4, 300},
		{cmdGet, 1 << 30, usualGCPercent},
		{cmdSync, 40 << 20, usualGCPercent},
		{cmdSync, 1 << 30, 40},
		{cmdCat, 40 << 20, 15},
	} {
		if got := gcPercent(c.live, largeHeapFor(c.command, false)); got != c.want {
			t.Errorf("command %d with %d bytes: got %d; want %d", c.command, c.live, got, c.want)
		}
	}
}
