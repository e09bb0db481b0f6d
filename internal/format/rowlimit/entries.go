package rowlimit

import (
	"hash/maphash"
	"strings"
	"unsafe"

	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Entries collects a listing within a budget. The zero value is empty.
type Entries struct {
	Budget
	All []schemes.Info
}

// Add appends an entry, unless that would pass a limit.
func (e *Entries) Add(entry schemes.Info) (err error) {
	cost := EntryCost(entry)
	entry = compact(entry)
	if last := len(e.All) - 1; last >= 0 && e.All[last].MediaType == entry.MediaType {
		entry.MediaType = e.All[last].MediaType
		cost -= TextCost(entry.MediaType)
	}
	e.All, err = Append(&e.Budget, e.All, entry, cost)
	return err
}

// Replace replaces the entry at i.
func (e *Entries) Replace(i int, entry schemes.Info) error {
	growth := EntryCost(entry) - EntryCost(e.All[i])
	e.All[i] = compact(entry)
	return e.Spend(growth)
}

// URLCost returns the memory that u takes.
func URLCost(u *uri.URL) int {
	if u == nil {
		return 0
	}
	return int(unsafe.Sizeof(*u)) + TextCost(u.String())
}

// EntryCost returns the memory that a collected entry points to.
func EntryCost(entry schemes.Info) int {
	cost := URLCost(entry.URL) + TextCost(entry.MediaType, entry.Version, entry.Digest)
	if _, isShared := nameInURL(entry); !isShared {
		cost += TextCost(entry.Name)
	}
	return cost
}

// compact makes an entry keep no more memory than [EntryCost] says. A parser's
// string may be a small part of a long line.
func compact(entry schemes.Info) schemes.Info {
	name, isShared := nameInURL(entry)
	if !isShared {
		name = strings.Clone(entry.Name)
	}
	entry.Name, entry.MediaType = name, strings.Clone(entry.MediaType)
	return entry
}

// nameInURL returns the entry's name as a part of its URL's text, if it is one.
func nameInURL(entry schemes.Info) (name string, ok bool) {
	path := strings.TrimSuffix(entry.URL.Path(), "/")
	if !strings.HasSuffix(path, entry.Name) {
		return "", false
	}
	return path[len(path)-len(entry.Name):], true
}

// Index finds the rows of a slice by a key, in a fraction of the memory of a map.
type Index struct {
	keyAt func(row int) string
	seed  maphash.Seed
	// slots is a hash table with linear probing. Each holds a row's position plus 1, or 0.
	slots []int32
	rows  int
}

// NewIndex returns the index of an empty slice, whose keys keyAt will give.
func NewIndex(keyAt func(row int) string) *Index {
	return &Index{keyAt: keyAt, seed: maphash.MakeSeed(), slots: make([]int32, 16)}
}

// Find returns the position of the row that has key.
func (x *Index) Find(key string) (row int, found bool) {
	held := *x.slotOf(key)
	return int(held) - 1, held != 0
}

// Has reports whether a row has key.
func (x *Index) Has(key string) bool { return *x.slotOf(key) != 0 }

// Extend takes in the row that was just appended to the slice.
func (x *Index) Extend() {
	first := x.rows
	if x.rows++; 2*x.rows > len(x.slots) {
		first, x.slots = 0, make([]int32, 2*len(x.slots))
	}
	for row := first; row < x.rows; row++ {
		*x.slotOf(x.keyAt(row)) = int32(row + 1)
	}
}

func (x *Index) slotOf(key string) *int32 {
	for i := maphash.String(x.seed, key); ; i++ {
		slot := &x.slots[i%uint64(len(x.slots))]
		if *slot == 0 || x.keyAt(int(*slot)-1) == key {
			return slot
		}
	}
}
