package provenance

import (
	"strings"
	"testing"
)

func FuzzDecode(f *testing.F) {
	seed, _ := encode(Origin{Source: strings.Repeat("0", 32), Size: 5})
	f.Add(seed)
	f.Fuzz(func(t *testing.T, value []byte) {
		if origin, ok := decode(value); ok && len(origin.Source) != 32 {
			t.Errorf("the source is %q", origin.Source)
		}
	})
}
