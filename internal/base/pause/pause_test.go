package pause

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
)

// With -race, this crashes if a wait of no length makes a timer.
func TestNoWaitOnlyReportsTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		var callers sync.WaitGroup
		for range 50 {
			callers.Go(func() {
				for range 5000 {
					live, over := For(t.Context(), 0), For(ended, -1)
					if live != nil || !errors.Is(over, context.Canceled) {
						t.Errorf("got %v while live, and %v once ended", live, over)
						return
					}
				}
			})
		}
		callers.Wait()
	})
}
