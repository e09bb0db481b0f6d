package partfile

import (
	"reflect"
	"slices"
	"testing"

	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/testkit/testfile"
)

var sample = Record{Format: recordFormat, Source: "0123", Version: version.Stamp{Tag: `"v1"`, Strong: true, Size: 1000, ModTime: testfile.Old}, Have: []Range{{0, 400}, {600, 700}}}

func TestAnyDamageVoidsARecord(t *testing.T) {
	data := encodeRecord(sample)
	if got, ok := decodeRecord(data); !ok || !reflect.DeepEqual(got, sample) {
		t.Fatalf("got %+v", got)
	}
	for i := range data {
		flipped := slices.Clone(data)
		flipped[i] ^= 1
		for _, damaged := range [][]byte{data[:i], flipped} {
			if _, ok := decodeRecord(damaged); ok {
				t.Errorf("accepted %q", damaged)
			}
		}
	}
}

// FuzzRecord also gives its input a valid CRC, to get past that check.
func FuzzRecord(f *testing.F) {
	f.Add(encodeRecord(sample), int64(0), int64(400), int64(600), int64(700), int64(1000))
	f.Fuzz(func(t *testing.T, data []byte, a, b, c, d, size int64) {
		for _, data := range [][]byte{data, encodeRecord(Record{Version: version.Stamp{Size: size}, Have: []Range{{a, b}, {c, d}}})} {
			record, _ := decodeRecord(data)
			bounds := []int64{0}
			for _, r := range record.Have {
				bounds = append(bounds, r.Offset, r.End)
			}
			if size := record.Version.Size; !slices.IsSorted(bounds) || size >= 0 && slices.Max(bounds) > size {
				t.Errorf("accepted %+v", record)
			}
		}
	})
}
