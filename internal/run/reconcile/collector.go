package reconcile

import "sync"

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
