// Package lazycontext has a cancellable context that costs nothing until someone waits on it.
//
// A reader needs one only so that Close can interrupt a retry, which most reads never make. A chain of
// ordinary contexts costs five allocations for each link, which is as much as reading a small file does.
package lazycontext

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// Context is what [context.WithCancelCause] returns, made at its first use. Set Parent, and do not copy it afterwards.
type Context struct {
	Parent context.Context

	isCancelled atomic.Bool
	// mu guards the rest.
	mu     sync.Mutex
	made   context.Context
	cancel context.CancelCauseFunc
	cause  error
}

// Cancel is a [context.CancelCauseFunc].
func (c *Context) Cancel(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.isCancelled.Swap(true) {
		return
	}
	if c.cause = cause; c.made != nil {
		c.cancel(cause)
	}
}

func (c *Context) get() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.made == nil {
		c.made, c.cancel = context.WithCancelCause(c.Parent)
		if c.isCancelled.Load() {
			c.cancel(c.cause)
		}
	}
	return c.made
}

// Deadline implements [context.Context].
func (c *Context) Deadline() (time.Time, bool) { return c.Parent.Deadline() }

// Done implements [context.Context].
func (c *Context) Done() <-chan struct{} { return c.get().Done() }

// Value implements [context.Context].
func (c *Context) Value(key any) any { return c.get().Value(key) }

// Err implements [context.Context]. It makes nothing while the context is live.
func (c *Context) Err() error {
	if !c.isCancelled.Load() && c.Parent.Err() == nil {
		return nil
	}
	made := c.get()
	<-made.Done() // a parent sets its own error before it cancels its children
	return made.Err()
}
