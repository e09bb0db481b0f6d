// Package recent remembers what a client has learnt about servers, in bounded memory.
//
// It assumes that whatever it forgets can be learnt again.
package recent

import "sync"

// maxEntries is far more servers than one client uses at a time.
const maxEntries = 4096

// Map starts again when it is full. It is safe for concurrent use, and the zero value is empty.
type Map[K, V comparable] struct {
	// mu guards entries.
	mu      sync.Mutex
	entries map[K]V
}

// Get returns the value for key, or the zero value.
func (m *Map[K, V]) Get(key K) V {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.entries[key]
}

// Set gives key a value.
func (m *Map[K, V]) Set(key K, value V) { m.Update(key, func(V) V { return value }) }

// Ensure returns the value for key, which it first makes if that is the zero value.
func (m *Map[K, V]) Ensure(key K, create func() V) V {
	return m.Update(key, func(old V) V {
		var zero V
		if old == zero {
			return create()
		}
		return old
	})
}

// Update replaces the value for key, which may be the zero value, and returns the new one.
func (m *Map[K, V]) Update(key K, change func(V) V) V {
	m.mu.Lock()
	defer m.mu.Unlock()
	old, known := m.entries[key]
	if m.entries == nil || !known && len(m.entries) >= maxEntries {
		m.entries = map[K]V{}
	}
	value := change(old)
	m.entries[key] = value
	return value
}
