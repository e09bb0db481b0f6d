package schedule_test

import (
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/fetch/fetch/internal/run/schedule"
)

func TestSlowHostHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := schedule.New(10, 4, func(string) int { return 4 })
		release := make(chan struct{})
		var slow, quick atomic.Int32
		for range 100 {
			s.Submit("slow", func() bool { slow.Add(1); <-release; return false })
		}
		for range 100 {
			s.Submit("quick", func() bool { quick.Add(1); return true })
		}
		synctest.Wait()
		if slow.Load() != 4 || quick.Load() != 100 {
			t.Errorf("%d slow and %d quick tasks began; want 4 and 100", slow.Load(), quick.Load())
		}
		close(release)
		s.Wait()
		if slow.Load() != 100 {
			t.Errorf("%d slow tasks ran", slow.Load())
		}
	})
}
