package recent

import "testing"

func TestAFullMapForgetsOnlyForANewKey(t *testing.T) {
	var m Map[int, int]
	for key := range maxEntries {
		m.Set(key, 1)
	}
	m.Set(0, 2)
	if m.Get(0) != 2 || m.Ensure(1, func() int { return 3 }) != 1 {
		t.Errorf("got %d and %d", m.Get(0), m.Get(1))
	}
	if m.Ensure(maxEntries, func() int { return 3 }) != 3 || len(m.entries) != 1 {
		t.Errorf("it holds %d entries", len(m.entries))
	}
}
