package archive

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
)

// member is an entry of a zip or tar, or the content of a compressed file.
type member struct {
	name    string
	mode    fs.FileMode
	size    int64 // -1 if it is unknown until the member is read
	modTime time.Time
	// hasNoMode says that the format had no permissions, so the umask decides.
	hasNoMode bool
	// hardLink says that the content is that of the member named by target.
	hardLink bool
	// isIndependent says that the content can be read on any goroutine, with little memory, for as long as the source is open.
	isIndependent bool
	// fingerprint distinguishes the members of a zip that have one name.
	fingerprint fingerprint
	target      func() (string, error)
	open        func() (io.ReadCloser, error)
}

// read passes the content to use, in parts that fit in buffer.
func (m *member) read(ctx context.Context, buffer []byte, use func(part []byte) error) error {
	content, err := m.open()
	if err != nil {
		return damaged(err)
	}
	defer content.Close()
	for err == nil && ctx.Err() == nil {
		var n int
		if n, err = content.Read(buffer); n == 0 {
			continue
		}
		if err := use(buffer[:n]); err != nil {
			return err
		}
	}
	if isEnd(err) {
		return nil
	}
	return cmp.Or(ctx.Err(), damaged(err))
}

// fingerprint distinguishes the members of a zip that have one name, where only an exact repetition
// is harmless. It is zero in a tar, where a repeated path is a later version of one file.
type fingerprint struct {
	rawName string
	kind    fs.FileMode
	crc     uint32
	size    uint64
}

// identity says which file a member is. A member may replace an earlier one only if their identities are equal.
type identity struct {
	name        string
	fingerprint fingerprint
}

// identity returns the member's identity. It copies the name, which may be part of a much larger header.
func (m *member) identity() identity { return identity{strings.Clone(m.name), m.fingerprint} }

func (id identity) is(other identity) bool {
	return id.fingerprint == other.fingerprint && samePath(id.name, other.name)
}

// samePath reports whether two paths are equal, apart from "." and repeated slashes.
func samePath(a, b string) bool {
	steps := func(path string) []string {
		return slices.DeleteFunc(strings.Split(path, "/"), func(step string) bool { return step == "" || step == "." })
	}
	return slices.Equal(steps(a), steps(b))
}

func errCollision(first, second, name string) error {
	return fault.New(fs.ErrExist, "the members %s and %s would both be %s", first, second, name)
}

// linksToItself reports a hard link to its own name, which tar writes for a file that it was given twice.
func (m *member) linksToItself() bool {
	if !m.hardLink {
		return false
	}
	target, err := m.target()
	return err == nil && samePath(target, m.name)
}

// permissions returns the mode that the member asks for, before the umask.
func (m *member) permissions() fs.FileMode {
	switch {
	case !m.hasNoMode:
		return m.mode.Perm()
	case m.mode.IsDir():
		return 0o777
	}
	return 0o666
}

var errNoNames = fault.Invalid("no member was named")

// lookupKey is the same for every spelling of a member's name.
func lookupKey(name string) string { return path.Clean("/" + name) }

// distinct keeps the first spelling of each name.
func distinct(names []string) []string {
	var kept []string
	seen := map[string]bool{}
	for _, name := range names {
		if key := lookupKey(name); !seen[key] {
			seen[key] = true
			kept = append(kept, name)
		}
	}
	return kept
}
