package reconcile

import (
	"cmp"
	"hash/maphash"
	"io/fs"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/fetch/fetch/schemes"
)

// index is all that the target held before any transfer. Only the goroutine that plans uses it.
type index struct {
	top shelf
	// foldsNames says that the target may take two spellings for one name.
	foldsNames bool
	// isMissing says that the target itself is yet to be made.
	isMissing bool
}

// shelf is one folder's records. Once sorted, those that differ only in spelling are together.
type shelf struct {
	// records are pointers, so that growing a huge folder's copies little.
	records []*record
	below   map[string]*shelf
}

// record is kept to 48 bytes, since there may be millions.
type record struct {
	name string
	// modTime is in Unix seconds, as is the zero time if it is unknown.
	size, modTime int64
	sum           sum
	folded        uint32
	kind          kind
	marks         mark
}

type kind uint8

const (
	aFile kind = iota
	aFolder
	// aLink stands for all else too, such as a device.
	aLink
)

func (k kind) String() string { return [...]string{"file", "folder", "link or special file"}[k] }

func kindOf(mode fs.FileMode) kind {
	switch {
	case mode.IsDir():
		return aFolder
	case mode.IsRegular():
		return aFile
	}
	return aLink
}

type mark uint8

const (
	// rough is [schemes.Info.Approximate].
	rough mark = 1 << iota
	// wanted says that the source has it too.
	wanted
	// spared says that it, and all below it, is none of this run's business.
	spared
	// sparedIfEmpty lets a folder go only with its last file.
	sparedIfEmpty
	removed
)

func (r *record) is(m mark) bool { return r.marks&m != 0 }

func (r *record) time() time.Time { return time.Unix(r.modTime, 0) }

var seed = maphash.MakeSeed()

// fold is the same for the names that some disk takes for one.
func fold(name string) string { return strings.ToLower(norm.NFC.String(name)) }

func foldedHash(name string) uint32 { return uint32(maphash.String(seed, fold(name))) }

func (x *index) add(path []string, info schemes.Info, marks mark) {
	last := len(path) - 1
	r := &record{
		name: strings.Clone(path[last]), folded: foldedHash(path[last]), kind: kindOf(info.Mode), marks: marks,
		size: info.Size, modTime: info.ModTime.Unix(), sum: sumOf(info),
	}
	if info.Approximate {
		r.marks |= rough
	}
	s := x.makeShelf(path[:last])
	s.records = append(s.records, r)
}

func (x *index) makeShelf(path []string) *shelf {
	s := &x.top
	for _, name := range path {
		if s.below == nil {
			s.below = map[string]*shelf{}
		}
		if s.below[name] == nil {
			s.below[strings.Clone(name)] = new(shelf)
		}
		s = s.below[name]
	}
	return s
}

// emptyShelf is that of any folder in which nothing was listed.
var emptyShelf = new(shelf)

func (s *shelf) inside(name string) *shelf { return cmp.Or(s.below[name], emptyShelf) }

func (s *shelf) sort() {
	slices.SortFunc(s.records, func(a, b *record) int { return cmp.Compare(a.folded, b.folded) })
	for _, below := range s.below {
		below.sort()
	}
}

// alike returns the records whose names are name, or may pass for it.
func (x *index) alike(s *shelf, name string) (found []*record) {
	hash := foldedHash(name)
	first, _ := slices.BinarySearchFunc(s.records, hash, func(r *record, hash uint32) int { return cmp.Compare(r.folded, hash) })
	for i := first; i < len(s.records) && s.records[i].folded == hash; i++ {
		r := s.records[i]
		if r.name == name || x.foldsNames && fold(r.name) == fold(name) {
			found = append(found, r)
		}
	}
	return found
}

// place is a record, and the folder that it is in.
type place struct {
	*record
	shelf  *shelf
	folder []string
}

func (p place) path() []string { return append(slices.Clip(p.folder), p.name) }

// find returns the record of that kind at path, or else those that may be in its way.
func (x *index) find(path []string, k kind) (found *record, inTheWay []place) {
	s := &x.top
	for level, name := range path {
		needed := aFolder
		if level == len(path)-1 {
			needed = k
		}
		alike := x.alike(s, name)
		at := slices.IndexFunc(alike, func(r *record) bool { return r.name == name && r.kind == needed })
		if at < 0 {
			for _, other := range alike {
				inTheWay = append(inTheWay, place{other, s, path[:level]})
			}
			return nil, inTheWay
		}
		found, s = alike[at], s.inside(name)
	}
	return found, nil
}

// named returns the records at path, of any kind.
func (x *index) named(path []string) []*record {
	s, last := &x.top, len(path)-1
	for _, name := range path[:last] {
		s = s.inside(name)
	}
	return slices.DeleteFunc(x.alike(s, path[last]), func(r *record) bool { return r.name != path[last] })
}

func (x *index) spare(path []string) {
	for _, r := range x.named(path) {
		r.marks |= spared
	}
}

// sweep gives visit all that the source lacks and that may go, each folder after what it holds.
// It reports whether that is everything.
func (s *shelf) sweep(folder []string, visit func(place)) (emptied bool) {
	emptied = true
	for _, r := range s.records {
		emptied = place{r, s, folder}.sweep(visit) && emptied
	}
	return emptied
}

// sweep is that of a shelf, for one record.
func (p place) sweep(visit func(place)) (gone bool) {
	if p.is(removed) || p.is(spared) {
		return p.is(removed)
	}
	gone = !p.is(wanted)
	if p.kind == aFolder {
		emptied := p.shelf.inside(p.name).sweep(p.path(), visit)
		isSpared := p.isEmptyFolder() && p.is(sparedIfEmpty)
		gone = gone && emptied && !isSpared
	}
	if gone {
		visit(p)
	}
	return gone
}

func (p place) isEmptyFolder() bool {
	return p.kind == aFolder && len(p.shelf.inside(p.name).records) == 0
}
