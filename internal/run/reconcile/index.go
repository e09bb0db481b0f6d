package reconcile

import (
	"cmp"
	"hash/maphash"
	"io/fs"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/fetch/fetch/internal/base/tempname"
	"github.com/fetch/fetch/internal/run/naming"
	"github.com/fetch/fetch/schemes"
)

// index is all that one listing of the target showed. Only the goroutine that plans changes it.
type index struct {
	top dirIndex
	// files counts the records that are neither folders nor their markers.
	files int
	// hasMarkers says that some record [marksFolder].
	hasMarkers bool
	// isMissing says that the target itself is yet to be made.
	isMissing bool
	// hasGaps says that some folder could not be listed in full.
	hasGaps bool
	// hasTemporaries says that some name is that of a part file, or another of fetch's own.
	hasTemporaries bool
}

// dirIndex is one folder's records. Once sorted, those that differ only in case or Unicode form are together.
type dirIndex struct {
	// records are pointers, so that growing a huge folder's copies little.
	records []*record
	below   map[string]*dirIndex
}

// record is kept to 64 bytes, since there may be millions.
type record struct {
	name, version string
	// digest is nil if the listing states none.
	digest *string
	// modTime is in Unix seconds, as is the zero time if it is unknown.
	size, modTime int64
	folded        uint32
	kind          kind
	marks         mark
}

type kind uint8

const (
	aFile kind = iota
	aFolder
	// aSymlink stands for all else too, such as a device.
	aSymlink
)

func (k kind) String() string { return [...]string{"file", "folder", "link or special file"}[k] }

func kindOf(mode fs.FileMode) kind {
	switch {
	case mode.IsDir():
		return aFolder
	case mode.IsRegular():
		return aFile
	}
	return aSymlink
}

type mark uint8

const (
	// approximate is [schemes.Info.Approximate].
	approximate mark = 1 << iota
	// wanted says that the source has it too.
	wanted
	// protected says that it, and all below it, is never removed by this run.
	protected
	// protectedIfEmpty lets a folder go only with its last file.
	protectedIfEmpty
	// otherShard says that another shard removes it, unless it is in the way of this one's file.
	otherShard
	// marksFolder says that it is a [folderMarker], which is no extra. A file of the source may replace it.
	marksFolder
	removed
	// mayBeStale is [schemes.Info.VersionMayBeStale].
	mayBeStale
)

func (r *record) is(m mark) bool { return r.marks&m != 0 }

func (r *record) info() *schemes.Info {
	info := &schemes.Info{
		Name: r.name, Size: r.size, ModTime: time.Unix(r.modTime, 0).UTC(),
		Version: r.version, VersionMayBeStale: r.is(mayBeStale), Approximate: r.is(approximate),
	}
	if r.digest != nil {
		info.Digest = *r.digest
	}
	return info
}

var seed = maphash.MakeSeed()

// foldedHash is the same for names that differ only in case or Unicode form. That is a reason to ask
// a side about them, and never the answer: servers have many more ways to take two names for one.
func foldedHash(name string) uint32 { return uint32(maphash.String(seed, naming.Fold(name))) }

func (x *index) add(path []string, info schemes.Info, marks mark) {
	name := path[len(path)-1]
	r := &record{
		name: strings.Clone(name), folded: foldedHash(name), kind: kindOf(info.Mode), marks: marks,
		size: info.Size, modTime: info.ModTime.Unix(), version: strings.Clone(info.Version),
	}
	if info.Approximate {
		r.marks |= approximate
	}
	if info.VersionMayBeStale {
		r.marks |= mayBeStale
	}
	if info.Digest != "" {
		r.digest = new(strings.Clone(info.Digest))
	}
	x.hasMarkers = x.hasMarkers || r.is(marksFolder)
	x.hasTemporaries = x.hasTemporaries || tempname.Is(name)
	if r.kind != aFolder && !r.is(marksFolder) {
		x.files++
	}
	dir := x.makeDir(parentOf(path))
	dir.records = append(dir.records, r)
}

func (x *index) makeDir(path []string) *dirIndex {
	dir := &x.top
	for _, name := range path {
		if dir.below == nil {
			dir.below = map[string]*dirIndex{}
		}
		if dir.below[name] == nil {
			dir.below[strings.Clone(name)] = new(dirIndex)
		}
		dir = dir.below[name]
	}
	return dir
}

// emptyDir is that of any folder in which nothing was listed.
var emptyDir = new(dirIndex)

func (d *dirIndex) inside(name string) *dirIndex { return cmp.Or(d.below[name], emptyDir) }

func (x *index) dirAt(path []string) *dirIndex {
	dir := &x.top
	for _, name := range path {
		dir = dir.inside(name)
	}
	return dir
}

func (d *dirIndex) sort() {
	slices.SortFunc(d.records, func(a, b *record) int { return cmp.Compare(a.folded, b.folded) })
	for _, below := range d.below {
		below.sort()
	}
}

// alike returns the records whose names are name, or differ from it only by [naming.Fold].
func (d *dirIndex) alike(name string) []*record { return d.appendAlike(nil, name) }

func (d *dirIndex) appendAlike(found []*record, name string) []*record {
	hash := foldedHash(name)
	first, _ := slices.BinarySearchFunc(d.records, hash, func(r *record, hash uint32) int { return cmp.Compare(r.folded, hash) })
	for i := first; i < len(d.records) && d.records[i].folded == hash; i++ {
		if r := d.records[i]; r.name == name || naming.Fold(r.name) == naming.Fold(name) {
			found = append(found, r)
		}
	}
	return found
}

// entry is a record, and the folder that it is in.
type entry struct {
	*record
	dir    *dirIndex
	folder []string
}

func (e entry) path() []string { return append(slices.Clip(e.folder), e.name) }

func (e entry) isEmptyFolder() bool {
	return e.kind == aFolder && len(e.dir.inside(e.name).records) == 0
}

// match is where a path leads in the index.
type match struct {
	// record is nil unless the whole path is there, as it is spelled and of the right kind.
	record *record
	// Otherwise dir is the last folder on the path that is, and obstacle is of
	// another kind and has the name that is needed next, or one like it. Its record may be nil.
	dir      *dirIndex
	obstacle entry
}

func (x *index) find(path []string, k kind) (m match) {
	m.dir = &x.top
	for level, name := range path {
		needed := aFolder
		if level == len(path)-1 {
			needed = k
		}
		alike := m.dir.appendAlike(make([]*record, 0, 4), name)
		at := slices.IndexFunc(alike, func(r *record) bool { return r.name == name && r.kind == needed })
		if at < 0 {
			for _, other := range alike {
				if isBestSoFar := m.obstacle.record == nil || other.name == name; isBestSoFar && other.kind != needed {
					m.obstacle = entry{other, m.dir, path[:level]}
				}
			}
			return m
		}
		if level == len(path)-1 {
			return match{record: alike[at]}
		}
		m.dir = m.dir.inside(name)
	}
	return m
}

// named returns the records at path, of any kind.
func (x *index) named(path []string) []*record {
	name := path[len(path)-1]
	return slices.DeleteFunc(x.dirAt(parentOf(path)).alike(name), func(r *record) bool { return r.name != name })
}

// protect keeps what is at path, or has a name like it, from being removed.
func (x *index) protect(path []string) {
	dir := &x.top
	for level, name := range path {
		alike := dir.alike(name)
		if len(alike) == 0 {
			return
		}
		if exact := slices.DeleteFunc(slices.Clone(alike), func(r *record) bool { return r.name != name }); len(exact) > 0 {
			alike = exact
		}
		if level < len(path)-1 {
			dir = dir.inside(alike[0].name)
			continue
		}
		for _, r := range alike {
			r.marks |= protected
		}
	}
}

// all yields every record, each folder before what it holds.
func (x *index) all() iter.Seq[entry] {
	return func(yield func(entry) bool) { x.top.each(nil, yield) }
}

func (d *dirIndex) each(folder []string, yield func(entry) bool) (ok bool) {
	for _, r := range d.records {
		e := entry{r, d, folder}
		if !yield(e) {
			return false
		}
		if r.kind == aFolder && !d.inside(r.name).each(e.path(), yield) {
			return false
		}
	}
	return true
}

// eachFolder visits the folders below d that hold anything. It reads no marks, so tasks may call it.
func (d *dirIndex) eachFolder(path []string, visit func([]string, *dirIndex)) {
	for name, below := range d.below {
		visit(append(slices.Clip(path), name), below)
		below.eachFolder(append(slices.Clip(path), name), visit)
	}
}

// eachExtra calls visit for all that the source lacks and that has none of the marks in keep, each folder
// after what it holds. It reports whether that is everything.
func (d *dirIndex) eachExtra(folder []string, keep mark, visit func(entry)) (emptied bool) {
	emptied = true
	for _, r := range d.records {
		emptied = entry{r, d, folder}.eachExtra(keep, visit) && emptied
	}
	return emptied
}

// eachExtra is [dirIndex.eachExtra] for one record. It reports whether all of that was visited, or is removed already.
func (e entry) eachExtra(keep mark, visit func(entry)) (gone bool) {
	if e.is(removed) || e.is(keep&^protectedIfEmpty) {
		return e.is(removed)
	}
	gone = !e.is(wanted)
	if e.is(marksFolder) {
		return gone
	}
	if e.kind == aFolder {
		emptied := e.dir.inside(e.name).eachExtra(e.path(), keep, visit)
		isProtected := e.isEmptyFolder() && e.is(keep&protectedIfEmpty)
		gone = gone && emptied && !isProtected
	}
	if gone {
		visit(e)
	}
	return gone
}
