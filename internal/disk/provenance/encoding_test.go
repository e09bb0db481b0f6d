package provenance

import (
	"strings"
	"testing"
	"time"

	"github.com/fetch/fetch/internal/base/version"
)

func TestValueFitsAnInodeAndKeepsItsMeaning(t *testing.T) {
	late := time.Date(2200, 1, 2, 3, 4, 5, 999_999_999, time.UTC)
	for _, stamp := range []version.Stamp{
		{Tag: strings.Repeat("long", 5000), Strong: true, Size: 1 << 40, ModTime: late},
		{Tag: `W/"weak"`, Size: -1},
		{Size: 0, ModTime: time.Unix(-1, 0)},
	} {
		saved := Origin{Source: strings.Repeat("0f", sourceSize), Version: stamp, Size: 1 << 40, ModTime: late}
		value, err := encode(saved)
		if err != nil || len(value) > 60 {
			t.Fatalf("got %d bytes and %v", len(value), err)
		}
		got, ok := decode(value)
		if !ok || got.Source != saved.Source || got.Size != saved.Size || !got.ModTime.Equal(late) || got.Version.Strong != stamp.Strong || !got.Resembles(stamp) {
			t.Errorf("%.40v came back as %v", stamp, got)
		}
		changed := stamp
		changed.Tag += "2"
		if stamp.Tag == "" {
			changed.ModTime = late
		}
		if got.Resembles(changed) {
			t.Errorf("%.40v resembles another version", stamp)
		}
	}
}

func TestOtherValuesAreNoOrigin(t *testing.T) {
	value, _ := encode(Origin{Source: strings.Repeat("0f", sourceSize)})
	others := [][]byte{append([]byte{format + 1}, value[1:]...), []byte(string(value) + "x")}
	for length := range value {
		others = append(others, value[:length])
	}
	for _, other := range others {
		if got, ok := decode(other); ok {
			t.Errorf("%x gave %v", other, got)
		}
	}
}
