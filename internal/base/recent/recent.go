// Package recent remembers what a client has learnt about servers, in bounded memory.
//
// It assumes that whatever it forgets can be learnt again.
package recent

import (
	"hash/maphash"
	"sync"
)

// maxEntries is far more servers than one client uses at a time.
const maxEntries = 4096

// Map is a map that forgets everything when it is full. It is safe for concurrent use, and the zero value is empty.
type Map[K, V comparable] struct {
	// mu guards entries.
	mu      sync.Mutex
	entries map[hash]V
}

// hash stands for a key. A key is often a part of a URL, which a server can make
// megabytes long, and would keep the whole in memory. 128 bits do not collide.
type hash [2]uint64

var seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func hashOf[K comparable](key K) hash {
	return hash{maphash.Comparable(seeds[0], key), maphash.Comparable(seeds[1], key)}
}

// Get returns the value for key, or the zero value.
func (m *Map[K, V]) Get(key K) V {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.entries[hashOf(key)]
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
	at := hashOf(key)
	old, known := m.entries[at]
	if m.entries == nil || !known && len(m.entries) >= maxEntries {
		m.entries = map[hash]V{}
	}
	value := change(old)
	m.entries[at] = value
	return value
}
