package segment_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/fetch/fetch/internal/disk/partfile"
	"github.com/fetch/fetch/internal/download/segment"
)

// Connections open, write, fail and divide at random.
func TestPlanHasEachByteWrittenOnce(t *testing.T) {
	const block, blocks = 1 << 10, 4096
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		plan := segment.NewPlan(block*blocks, []partfile.Range{{Offset: 100 * block, End: 200 * block}})
		written, at := []partfile.Range{{Offset: 100 * block, End: 200 * block}}, map[*segment.Segment]int64{}
		var running []*segment.Segment
		for step := 0; !plan.Idle(); step++ {
			if step == 100_000 {
				t.Fatalf("seed %d: the plan does not finish", seed)
			}
			if random.IntN(20) == 0 {
				plan.Divide(random.IntN(16))
			}
			if s := plan.Take(false, func() {}); s != nil && plan.Start(s, []int64{s.End, block * blocks}[random.IntN(2)]) {
				running, at[s] = append(running, s), s.Offset
			}
			i := random.IntN(len(running))
			s := running[i]
			n := plan.Claim(s, at[s]+random.Int64N(64*block)+1) - at[s]
			plan.Wrote(s, n)
			written, at[s] = append(written, partfile.Range{Offset: at[s], End: at[s] + n}), at[s]+n
			if n == 0 || random.IntN(10) == 0 {
				plan.Release(s)
				running = slices.Delete(running, i, i+1)
			}
			if written = merge(t, written); !slices.Equal(plan.Have(), written) {
				t.Fatalf("seed %d: the plan has %v, but %v were written", seed, plan.Have(), written)
			}
		}
		if plan.Missing() != 0 || !slices.Equal(written, []partfile.Range{{Offset: 0, End: block * blocks}}) {
			t.Fatalf("seed %d: wrote %v", seed, written)
		}
	}
}

func merge(t *testing.T, ranges []partfile.Range) (merged []partfile.Range) {
	slices.SortFunc(ranges, func(a, b partfile.Range) int { return int(a.Offset - b.Offset) })
	for _, r := range ranges {
		switch last := len(merged) - 1; {
		case r.Offset == r.End:
		case last < 0 || merged[last].End < r.Offset:
			merged = append(merged, r)
		case merged[last].End == r.Offset:
			merged[last].End = r.End
		default:
			t.Fatalf("%v was written twice", r)
		}
	}
	return merged
}
