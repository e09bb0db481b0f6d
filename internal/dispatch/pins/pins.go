// Package pins keeps what must not move during one run, such as the commit of a branch.
//
// It assumes that a run names few of them, since it can forget none.
package pins

import "sync"

// Map holds the pinned value of each name. It is safe for concurrent use. The zero value is empty, and nil keeps nothing.
type Map struct {
	// mu guards values.
	mu     sync.Mutex
	values map[string]string
}

// Pin is [schemes.Request.Pin].
func (m *Map) Pin(name, value string) string {
	if m == nil {
		return value
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	first := m.values[name]
	if first != "" || value == "" {
		return first
	}
	if m.values == nil {
		m.values = map[string]string{}
	}
	m.values[name] = value
	return value
}
