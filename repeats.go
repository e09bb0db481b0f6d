package fetch

import (
	"errors"
	"hash/maphash"
)

// maxKeptErrors bounds the memory that a long batch of failures takes.
const maxKeptErrors = 10_000

var errFirstFailed = errors.New("an earlier job for the same file failed")

// repeats makes the jobs that repeat another share its outcome. The saver's
// lock guards it.
type repeats struct {
	seed maphash.Seed
	// waiting has a key for each file that is not done yet.
	waiting map[uint64][]*item
	failed  map[uint64]error
}

func newRepeats() *repeats {
	return &repeats{seed: maphash.MakeSeed(), waiting: map[uint64][]*item{}, failed: map[uint64]error{}}
}

func (r *repeats) key(it *item) uint64 { return maphash.String(r.seed, it.claimed) }

func (r *repeats) begin(first *item) { r.waiting[r.key(first)] = nil }

// follow returns the repeat's result if that is known, and otherwise keeps it for end.
func (r *repeats) follow(repeat *item) []Result {
	key := r.key(repeat)
	others, pending := r.waiting[key]
	if pending {
		r.waiting[key] = append(others, repeat)
		return nil
	}
	return []Result{repeat.repeated(r.failed[key])}
}

// end returns the results of the repeats that waited for first.
func (r *repeats) end(first *item, err error) (results []Result) {
	key := r.key(first)
	for _, repeat := range r.waiting[key] {
		results = append(results, repeat.repeated(err))
	}
	delete(r.waiting, key)
	if err != nil && len(r.failed) >= maxKeptErrors {
		err = errFirstFailed
	}
	if err != nil {
		r.failed[key] = err
	}
	return results
}

func (it *item) repeated(err error) Result {
	result := it.result()
	if err != nil {
		return result.failed(refusal("download", it.url, err))
	}
	result.Status = Skipped
	return result
}
