package rowlimit

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
)

const (
	// MaxEntries is the most entries of a listing that is held whole.
	MaxEntries = 1_200_000
	// MaxMemory is the most bytes that such a listing may occupy. It leaves a
	// process room to collect its garbage within 512 MiB.
	MaxMemory = 384 << 20
	// MaxRawMemory is the most bytes for a listing in a protocol's own form, of which there may be two at once.
	MaxRawMemory = MaxMemory / 2

	// A slice of more than maxCopiedRows grows to its full size at once, since
	// each copy needs the memory twice.
	maxCopiedRows = 1 << 18
)

// ErrTooMany reports a listing of over [MaxEntries].
var ErrTooMany = fault.New(schemes.ErrTooLarge, "the listing is over the limit of %d entries", MaxEntries)

// Budget counts the memory that one listing holds.
type Budget struct {
	// Limit is in bytes. 0 means [MaxMemory].
	Limit int
	spent int
}

// Spend counts bytes that are about to be held, or gives them back if negative.
func (b *Budget) Spend(bytes int) error {
	limit := cmp.Or(b.Limit, MaxMemory)
	if b.spent += bytes; b.spent > limit {
		return fault.New(schemes.ErrTooLarge, "the listing is over the limit of %d MiB in memory", limit>>20)
	}
	return nil
}

// TextCost returns the memory that the strings take, each of which the allocator rounds up.
func TextCost(texts ...string) (bytes int) {
	for _, text := range texts {
		if text != "" {
			bytes += len(text) + len(text)/8 + 8
		}
	}
	return bytes
}

// Append adds a row that points to cost bytes, unless that would pass a limit.
func Append[T any](budget *Budget, rows []T, row T, cost int) ([]T, error) {
	if len(rows) == MaxEntries {
		return rows, ErrTooMany
	}
	room := cap(rows)
	if len(rows) == room {
		if room = max(2*room, 8); room > maxCopiedRows {
			room = MaxEntries
		}
	}
	if err := budget.Spend(cost + (room-cap(rows))*int(unsafe.Sizeof(row))); err != nil {
		return rows, err
	}
	if room > cap(rows) {
		rows = append(make([]T, 0, room), rows...)
	}
	return append(rows, row), nil
}

// Convert turns the rows of a protocol into entries, unless those would pass a limit.
// It clears rows, and frees them as it goes, so that the two forms are not both held whole.
func Convert[T any](rows []T, describe func(T) schemes.Info) ([]schemes.Info, error) {
	const chunkRows = 4096
	var budget Budget
	for _, row := range rows {
		if err := budget.Spend(int(unsafe.Sizeof(schemes.Info{})) + EntryCost(describe(row))); err != nil {
			return nil, err
		}
	}
	count := len(rows)
	var chunks [][]T
	for chunk := range slices.Chunk(rows, chunkRows) {
		chunks = append(chunks, slices.Clone(chunk))
		clear(chunk)
	}
	entries := make([]schemes.Info, 0, count)
	for i := range chunks {
		for _, row := range chunks[i] {
			entries = append(entries, compact(describe(row)))
		}
		chunks[i] = nil
	}
	return entries, nil
}
