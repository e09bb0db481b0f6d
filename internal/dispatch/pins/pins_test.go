package pins

import "testing"

func TestTheFirstValueIsKept(t *testing.T) {
	var m Map
	for _, c := range []struct{ name, value, want string }{
		{"main", "", ""}, {"main", "c1", "c1"}, {"main", "c2", "c1"}, {"main", "", "c1"}, {"dev", "c2", "c2"},
	} {
		if got := m.Pin(c.name, c.value); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
	var none *Map
	if none.Pin("main", "c1") != "c1" || none.Pin("main", "c2") != "c2" {
		t.Error("a nil map kept a value")
	}
}
