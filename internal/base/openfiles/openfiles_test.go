package openfiles

import (
	"math"
	"testing"
)

func TestHowManyTransfersALimitAllows(t *testing.T) {
	for limit, want := range map[uint64]int{0: 1, 256: 28, 1024: 124, math.MaxUint64: maxTransfers - 4} {
		if got := roomWithin(limit); got != want {
			t.Errorf("%d: got %d", limit, got)
		}
	}
}
