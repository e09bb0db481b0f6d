package checksum

import (
	"cmp"
	"fmt"
	"iter"
	"path"
	"slices"
	"sort"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/format/textfile"
	"github.com/fetch/fetch/uri"
)

// ErrUnlisted reports a file that a checksum file does not name.
var ErrUnlisted = fault.New(ErrMismatch, "not listed")

// File is a parsed checksum file.
type File struct {
	// entries are in order of base name, then of name and line, so that either name is found by bisection.
	entries []entry
	// byURL has an entry for each line that gives a URL, with that as its name, in the same order.
	byURL []entry
	// badLines are the first lines that cannot be used and name no file.
	badLines []entry
	// only has the entries of the one file that is listed. It is nil if there are several.
	only []entry
	// alias, if not nil, is another name for that file, which [File.For] sets.
	alias *string
}

func byBaseThenName(a, b entry) int {
	if order := strings.Compare(a.base(), b.base()); order != 0 {
		return order
	}
	return cmp.Or(strings.Compare(a.name(), b.name()), cmp.Compare(a.line, b.line))
}

// within returns the run of entries whose key is want. They must be in order of that key.
func within(entries []entry, key func(entry) string, want string) []entry {
	entries = entries[sort.Search(len(entries), func(i int) bool { return key(entries[i]) >= want }):]
	return entries[:sort.Search(len(entries), func(i int) bool { return key(entries[i]) > want })]
}

func withName(entries []entry, name string) []entry {
	return within(within(entries, entry.base, baseOf(name)), entry.name, name)
}

// firstRun returns the entries of the first name.
func firstRun(entries []entry) []entry {
	count := 1
	for count < len(entries) && entries[count].name() == entries[0].name() {
		count++
	}
	return entries[:count]
}

// byName yields each name with its entries.
func byName(entries []entry) iter.Seq2[string, []entry] {
	return func(yield func(string, []entry) bool) {
		for rest := entries; len(rest) > 0; {
			run := firstRun(rest)
			if !yield(run[0].name(), run) {
				return
			}
			rest = rest[len(run):]
		}
	}
}

// Listed is a file that a checksum file names, or else a line that names none.
type Listed struct {
	Name string
	// Sums has the longest first. It is empty if Err is set.
	Sums []Sum
	Err  error
}

// All yields each line that cannot be used and names no file, and then each file in order of name.
func (f *File) All() iter.Seq[Listed] {
	return func(yield func(Listed) bool) {
		for _, e := range f.badLines {
			if !yield(Listed{Err: e.flaw.at(e.line)}) {
				return
			}
		}
		var starts []int32
		for i, e := range f.entries {
			if i == 0 || e.name() != f.entries[i-1].name() {
				starts = append(starts, int32(i))
			}
		}
		slices.SortFunc(starts, func(a, b int32) int { return strings.Compare(f.entries[a].name(), f.entries[b].name()) })
		for _, start := range starts {
			if !yield(f.listed(firstRun(f.entries[start:]))) {
				return
			}
		}
		if f.hasOtherAlias() {
			sums, err := f.onlySums()
			yield(Listed{*f.alias, sums, err})
		}
	}
}

// isNameless reports a checksum that stands alone, with nothing after it but perhaps spaces.
func (f *File) isNameless() bool { return f.only != nil && textfile.Trim(f.only[0].name()) == "" }

// hasOtherAlias reports that the one listed file has two names.
func (f *File) hasOtherAlias() bool {
	return f.alias != nil && *f.alias != "" && !f.isNameless() && Unpadded(f.only[0].name()) != Unpadded(*f.alias)
}

func (f *File) listed(entries []entry) Listed {
	name := entries[0].name()
	if takesAlias := f.isNameless() && f.alias != nil && name == f.only[0].name(); takesAlias {
		name = *f.alias
	}
	if name == "" {
		return Listed{Err: fault.Invalid("the checksum in line %d has no name beside it, so the file must be named", entries[0].line)}
	}
	sums, err := sumsOf(name, entries)
	return Listed{name, sums, err}
}

// CheckAllUsable returns an error that names a line which can verify no file, if there is one.
func (f *File) CheckAllUsable() error {
	if len(f.badLines) > 0 {
		return f.badLines[0].flaw.at(f.badLines[0].line)
	}
	for name, entries := range byName(f.entries) {
		if name == "" {
			return fault.New(ErrMismatch, "line %d of the checksum file cannot be used: it names no file", entries[0].line)
		}
		isFlawed := slices.ContainsFunc(entries, func(e entry) bool { return e.flaw != 0 })
		if _, err := sumsOf(name, entries); err != nil && isFlawed {
			return err
		}
	}
	return nil
}

// For returns a copy of f in which the only entry also applies to name. An entry without
// a name then applies to no other. If f has entries for several files, it returns f.
func (f *File) For(name string) *File {
	if f.only == nil {
		return f
	}
	named := *f
	named.alias = &name
	return &named
}

// Exact returns the checksums of that very path, or none if it is not listed.
func (f *File) Exact(name string) ([]Sum, error) { return sumsOf(name, withName(f.entries, name)) }

// Endings yields the other listed paths that end in name, as "dist/a.iso" and "a.iso " do in "a.iso".
func (f *File) Endings(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for listed := range byName(within(f.entries, entry.base, path.Base(name))) {
			endsInName := listed != name && strings.HasSuffix("/"+Unpadded(listed), "/"+name)
			if endsInName && !yield(listed) {
				return
			}
		}
	}
}

// lookupURL is [File.Lookup], unless a line gives u as its file's URL.
func (f *File) lookupURL(u *uri.URL, paths []string) ([]Sum, error) {
	if len(f.byURL) > 0 {
		if entries := withName(f.byURL, urlKey(u)); len(entries) > 0 {
			return sumsOf(u.Redacted(), entries)
		}
	}
	return f.Lookup(paths...)
}

func urlKey(u *uri.URL) string { return u.WithoutUser().WithoutFragment().String() }

// Lookup returns the checksums for the first of the paths that is listed: by
// its longest listed ending, or else by a base name that only one entry has.
// A checksum without a name serves if the file has no other.
func (f *File) Lookup(paths ...string) ([]Sum, error) {
	for _, name := range paths {
		if sums, err := f.find(name); err != nil || sums != nil {
			return sums, err
		}
	}
	name := path.Base(paths[0])
	switch {
	case f.alias == nil && f.isNameless(), f.alias != nil && *f.alias == "":
		return sumsOf(name, f.only)
	case len(f.badLines) > 0:
		return nil, fault.New(ErrUnlisted, "the checksum file has no entry for %s, and its line %d cannot be read", name, f.badLines[0].line)
	}
	return nil, fault.New(ErrUnlisted, "the checksum file has no entry for %s", name)
}

// find returns nothing if name is not listed.
func (f *File) find(name string) ([]Sum, error) {
	for ending := range endingsOf(name) {
		if entries := withName(f.entries, ending); len(entries) > 0 {
			return sumsOf(ending, entries)
		}
		if f.alias != nil && *f.alias == ending {
			return f.onlySums()
		}
	}
	sameBase := within(f.entries, entry.base, path.Base(name))
	for ending := range endingsOf(name) {
		for listed, entries := range byName(sameBase) {
			if Unpadded(listed) == ending {
				return sumsOf(ending, entries)
			}
		}
	}
	return agreedSums(path.Base(name), sameBase)
}

// endingsOf yields "a/b/c", "b/c" and "c".
func endingsOf(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for ending := name; ending != "" && yield(ending); {
			_, ending, _ = strings.Cut(ending, "/")
		}
	}
}

// agreedSums returns the checksums of several paths, if all have the same.
func agreedSums(base string, sameBase []entry) (agreed []Sum, err error) {
	for name, entries := range byName(sameBase) {
		sums, err := sumsOf(name, entries)
		if err != nil {
			return nil, err
		}
		if agreed != nil && !slices.Equal(agreed, sums) {
			return nil, errSeveral(base, entries[0].line)
		}
		agreed = sums
	}
	return agreed, nil
}

// onlySums returns the checksums of the one listed file, for use under its alias.
func (f *File) onlySums() ([]Sum, error) {
	own := f.only[0]
	sums, err := sumsOf(*f.alias, f.only)
	if !f.isNameless() && own.base() != *f.alias {
		for i := range sums {
			sums[i].caveat = fmt.Sprintf("the checksum file has no entry for %s, so its only one was used, which is for %.200q", *f.alias, own.name())
		}
	}
	return sums, err
}
