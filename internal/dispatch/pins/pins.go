// Package pins keeps what must not move during one run, such as the commit of a branch.
//
// It assumes that a run names few of them, since it can forget none.
package pins

import "sync"

// Map is safe for concurrent use. The zero value is empty, and nil keeps nothing.
type Map struct {
	// mu guards values.
	mu     sync.Mutex
	values map[string]string
}

// Pin is [schemes.Request.Pin].
func (b *Map) Pin(name, value string) string {
	if b == nil {
		return value
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	first := b.values[name]
	if first != "" || value == "" {
		return first
	}
	if b.values == nil {
		b.values = map[string]string{}
	}
	b.values[name] = value
	return value
}
