package checksum

import (
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/format/textfile"
)

// MaxFile is the most bytes that a checksum file may have.
const MaxFile = 256 << 20

// ErrUnlisted reports a file that a checksum file does not name.
var ErrUnlisted = fault.New(ErrMismatch, "not listed")

// File is a parsed checksum file.
type File struct {
	byPath, byBase map[string]entry
}

type entry struct {
	sum       Sum
	ambiguous bool
}

func newFile() *File { return &File{byPath: map[string]entry{}, byBase: map[string]entry{}} }

// ParseFile reads the GNU, BSD, OpenSSL, PowerShell, gpg and certutil layouts,
// and lines with the name first. It passes over other lines, such as a
// signature's, but a file with no checksum is an error.
func ParseFile(r io.Reader) (*File, error) {
	p := parser{certain: newFile(), likely: newFile()}
	for line, err := range textfile.Lines(r) {
		if err != nil {
			return nil, err
		}
		p.take(textfile.Trim(line.Text))
	}
	p.endRecord()
	for _, f := range []*File{p.certain, p.likely} {
		if len(f.byPath) > 0 {
			return f, nil
		}
	}
	return nil, fault.New(ErrMismatch, `it holds no checksum; each line should be like "HEX  name" or "SHA256 (name) = HEX"`)
}

// Names returns the paths that f lists, in order. One may be empty.
func (f *File) Names() []string { return slices.Sorted(maps.Keys(f.byPath)) }

// For returns a file that lists f's only entry under that name too, and no longer
// without a name. If f has entries for several files, it returns f.
func (f *File) For(name string) *File {
	if len(f.byPath) != 1 {
		return f
	}
	named := &File{byPath: map[string]entry{}, byBase: f.byBase}
	for own, e := range f.byPath {
		if own != "" && name != "" {
			named.byPath[own] = e
			if path.Base(own) != name {
				e.sum.doubt = fmt.Sprintf("the checksum file has no entry for %s, so its only one was used, which is for %.200q", name, own)
			}
		}
		named.byPath[name] = e
	}
	return named
}

func (f *File) add(name string, sum Sum) {
	if name = path.Clean(name); name == "." || name == "-" || name == "stdin" {
		name = ""
	}
	earlier, repeated := f.byPath[name]
	e := entry{sum: sum}
	if repeated {
		if len(earlier.sum.digest) > len(sum.digest) {
			return
		}
		e.ambiguous = earlier.sum.algorithm == sum.algorithm && (earlier.ambiguous || earlier.sum != sum)
	}
	f.byPath[name] = e
	if base := path.Base(name); base != name {
		other, taken := f.byBase[base]
		e.ambiguous = e.ambiguous || other.ambiguous || taken && other.sum != sum && other != earlier
		f.byBase[base] = e
	}
}

// Exact returns the checksum of that very path, or none if it is not listed.
func (f *File) Exact(name string) (Sum, error) {
	return f.byPath[name].result(name)
}

// Lookup returns the checksum for the first of the paths that is listed: by
// its longest listed ending, or else by a base name that only one entry has.
// A checksum without a name serves if the file has no other.
func (f *File) Lookup(paths ...string) (Sum, error) {
	for _, name := range paths {
		for ending, more := name, true; more && ending != ""; _, ending, more = strings.Cut(ending, "/") {
			if e, ok := f.byPath[ending]; ok {
				return e.result(ending)
			}
		}
		if e, ok := f.byBase[path.Base(name)]; ok {
			return e.result(path.Base(name))
		}
	}
	name := path.Base(paths[0])
	if e, ok := f.byPath[""]; ok && len(f.byPath) == 1 {
		return e.result(name)
	}
	return Sum{}, fault.New(ErrUnlisted, "the checksum file has no entry for %s", name)
}

func (e entry) result(name string) (Sum, error) {
	if e.ambiguous {
		return Sum{}, fault.New(ErrMismatch, "the checksum file has several different entries for %s", name)
	}
	return e.sum, nil
}
