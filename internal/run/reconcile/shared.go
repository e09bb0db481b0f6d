package reconcile

import "sync"

// This file has what the tasks of a run share their results through.

// collector gathers what tasks leave for a later step. It is safe for concurrent use.
type collector[T any] struct {
	mu    sync.Mutex
	items []T
}

func (c *collector[T]) add(item T) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.items = append(c.items, item)
}

func (c *collector[T]) len() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.items)
}

// take returns the items so far, and forgets them.
func (c *collector[T]) take() (items []T) {
	c.mu.Lock()
	defer c.mu.Unlock()
	items, c.items = c.items, nil
	return items
}

// memo computes one value for each key, once. It is safe for concurrent use. Unlike with [sync.Once],
// other callers wait on a channel, since the clock of testing/synctest stands still while any waits for a mutex.
type memo[T any] struct {
	mu     sync.Mutex
	values map[string]*future[T]
}

type future[T any] struct {
	done  chan struct{}
	value T
}

func (m *memo[T]) get(key string, compute func() T) T {
	m.mu.Lock()
	f, isStarted := m.values[key]
	if !isStarted {
		if m.values == nil {
			m.values = map[string]*future[T]{}
		}
		f = &future[T]{done: make(chan struct{})}
		m.values[key] = f
	}
	m.mu.Unlock()
	if !isStarted {
		f.value = compute()
		close(f.done)
	}
	<-f.done
	return f.value
}

// once returns a function that calls f the first time, and always returns its error.
func once(f func() error) func() error {
	var m memo[error]
	return func() error { return m.get("", f) }
}
