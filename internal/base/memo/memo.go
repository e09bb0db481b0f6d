// Package memo computes a value once and shares it between goroutines. Unlike with [sync.Once], the other
// callers wait on a channel, since the clock of testing/synctest stands still while any goroutine waits for a mutex.
package memo

import "sync"

// Map computes one value for each key. The zero value works, and is safe for concurrent use.
type Map[T any] struct {
	mu     sync.Mutex
	values map[string]*future[T]
}

type future[T any] struct {
	done  chan struct{}
	value T
}

// Get returns the key's value. The first call for a key computes it, and the others wait for that.
func (m *Map[T]) Get(key string, compute func() T) T {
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

// Once returns a function that calls f the first time, and always returns its error.
func Once(f func() error) func() error {
	var m Map[error]
	return func() error { return m.Get("", f) }
}
