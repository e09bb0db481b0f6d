package archive

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
)

func TestTheBacklogReportsTheEarliestFileThatFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, first, release := newBacklog(t.Context()), errors.New("first"), make(chan struct{})
		_ = b.add(batchBytes, func(ctx context.Context) error {
			<-release
			return errors.Join(first, ctx.Err())
		})
		fail := make(chan struct{})
		_ = b.add(batchBytes, func(context.Context) error {
			<-fail
			return errors.New("second")
		})
		for _, size := range []int64{batchBytes, 1} { // one that runs, and one that has not started
			_ = b.add(size, func(ctx context.Context) error {
				<-ctx.Done()
				return ctx.Err()
			})
		}
		close(fail)
		go func() {
			synctest.Wait()
			close(release)
		}()
		if err := b.wait(); !errors.Is(err, first) || errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})
}

func TestTheBacklogHoldsFewFiles(t *testing.T) {
	for size, want := range map[int64]int{1: maxOpenFiles, batchBytes: maxBatches} {
		synctest.Test(t, func(t *testing.T) {
			b, release, added := newBacklog(t.Context()), make(chan struct{}), 0
			b.maxOpen = maxOpenFiles
			go func() {
				synctest.Wait()
				if added != want {
					t.Errorf("size %d: %d files were open", size, added)
				}
				close(release)
			}()
			for range 100 {
				added++
				_ = b.add(size, func(context.Context) error {
					<-release
					return nil
				})
			}
			_ = b.wait()
		})
	}
}
