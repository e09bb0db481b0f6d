package lazycontext

import (
	"context"
	"errors"
	"testing"
)

func TestItEndsAsAnOrdinaryContextDoes(t *testing.T) {
	first, second := errors.New("first"), errors.New("second")
	for _, isUsedBefore := range []bool{false, true} {
		for _, byParent := range []bool{false, true} {
			parent, cancelParent := context.WithCancelCause(t.Context())
			c := &Context{Parent: parent}
			var child context.Context = c
			if isUsedBefore {
				var cancel context.CancelFunc
				child, cancel = context.WithCancel(c)
				t.Cleanup(cancel)
			}
			if c.Err() != nil {
				t.Fatal("it has ended already")
			}
			if byParent {
				cancelParent(first)
			} else {
				c.Cancel(first)
			}
			c.Cancel(second)
			<-child.Done()
			if !errors.Is(c.Err(), context.Canceled) || !errors.Is(context.Cause(child), first) || (parent.Err() != nil) != byParent {
				t.Errorf("used before %t, by its parent %t: got %v, because of %v", isUsedBefore, byParent, c.Err(), context.Cause(child))
			}
			cancelParent(nil)
		}
	}
}
