package archive

import (
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/spool"
)

// isPattern reports that name could choose other members than the one of that very name.
func isPattern(name string) bool {
	return strings.ContainsAny(name, "*?[{") && doublestar.ValidatePattern(name)
}

// matches reports whether a pattern chooses the member with that [lookupKey]. One with no slash matches a base name.
func matches(pattern, key string) bool {
	if !strings.Contains(pattern, "/") {
		return doublestar.MatchUnvalidated(pattern, path.Base(key))
	}
	return doublestar.MatchUnvalidated(lookupKey(pattern), key)
}

// chooser picks the members that a call names. A name is a pattern only if no member has that very name, which a
// tar shows only at its end. So the members that match wait in a temporary file until then, as do any chosen after them.
type chooser struct {
	src   *source
	names []string
	// visit gets each chosen member, and the name that it is saved or reported by.
	visit func(name string, m *member) error

	// byKey has the index of each name, and patterns those of the names that no member has had so far and that could be patterns.
	byKey    map[string]int
	patterns []int
	// isFound says of each name that it has chosen a member, and visited has those members by their keys.
	isFound []bool
	visited map[string]identity

	waiting []*member
	// waitingBytes counts the memory of their names.
	waitingBytes int64
	// spool is nil until a member has content that waits. It has spooled bytes.
	spool   *spool.File
	spooled int64
}

// find visits the files that those distinct names choose, in the archive's order, and each later version of them in a tar.
func (src *source) find(names []string, visit func(name string, m *member) error) error {
	c := &chooser{src: src, names: names, visit: visit, byKey: map[string]int{}, isFound: make([]bool, len(names)), visited: map[string]identity{}}
	for i, name := range names {
		if c.byKey[lookupKey(name)] = i; isPattern(name) {
			c.patterns = append(c.patterns, i)
		}
	}
	defer c.close()
	if err := src.walk(c.consider); err != nil {
		return err
	}
	src.unpacked -= c.spooled // they are counted again as they are copied
	for _, m := range c.waiting {
		if err := c.offer(m); err != nil {
			return err
		}
	}
	if i := slices.Index(c.isFound, false); i >= 0 {
		return fault.Mark(fault.ListMembers, c.errMissing(i))
	}
	return nil
}

// errMissing returns the error for the name with that index, which has chosen nothing.
func (c *chooser) errMissing(i int) error {
	if slices.ContainsFunc(c.waiting, func(m *member) bool { return slices.Contains(c.patternsOf(m), i) }) {
		return fault.New(fs.ErrNotExist, "%s matches no file in the archive, only links or special files", c.names[i])
	}
	return fault.New(fs.ErrNotExist, "the archive has no member %s", c.names[i])
}

func (c *chooser) close() {
	if c.spool != nil {
		c.spool.Close()
	}
}

// consider offers a member at once if it is named and nothing waits. It makes any other that may be chosen wait.
func (c *chooser) consider(m *member) error {
	named, isNamed := c.byKey[lookupKey(m.name)]
	if isNamed {
		c.patterns = slices.DeleteFunc(c.patterns, func(i int) bool { return i == named })
	}
	switch {
	case isNamed && len(c.waiting) == 0:
		return c.offer(m)
	case isNamed, len(c.patternsOf(m)) > 0:
		return c.keep(m)
	}
	return nil
}

// patternsOf returns the indexes of the patterns that match m. None matches a folder, or the attributes that macOS adds to a zip.
func (c *chooser) patternsOf(m *member) (matching []int) {
	for _, i := range c.patterns {
		if !m.mode.IsDir() && !isFinderMetadata(m) && matches(c.names[i], lookupKey(m.name)) {
			matching = append(matching, i)
		}
	}
	return matching
}

// keep adds a copy of m to the members that wait. It spools the content, and keeps nothing of the header.
func (c *chooser) keep(m *member) (err error) {
	kept := *m
	kept.name, kept.target, kept.open, kept.isIndependent = strings.Clone(m.name), nil, nil, false
	if m.hardLink {
		target, err := m.target()
		target = strings.Clone(target)
		c.waitingBytes += int64(len(target))
		kept.target = func() (string, error) { return target, err }
	}
	if c.waitingBytes += int64(len(m.name)); c.waitingBytes > c.src.maxIndex() {
		return fault.New(fetch.ErrTooLarge, "the paths that match are over the limit of %d bytes in all", c.src.maxIndex())
	}
	c.waiting = append(c.waiting, &kept)
	if hasContent := m.mode.IsRegular() && !m.hardLink; !hasContent {
		return nil
	}
	if c.spool == nil {
		if c.spool, err = spool.New(); err != nil {
			return err
		}
	}
	if err := c.src.copy(c.spool, m); err != nil {
		return err
	}
	start, size := c.spooled, m.size
	c.spooled += size
	kept.size, kept.open = size, func() (io.ReadCloser, error) { return io.NopCloser(io.NewSectionReader(c.spool, start, size)), nil }
	return nil
}

// offer visits m if it is chosen, and is no mere repetition.
func (c *chooser) offer(m *member) error {
	key, choosing := lookupKey(m.name), c.patternsOf(m)
	name := key[1:]
	named, isNamed := c.byKey[key]
	if isNamed {
		name, choosing = c.names[named], append(choosing, named)
	}
	earlier, repeated := c.visited[key]
	switch {
	case len(choosing) == 0:
		return nil
	case repeated && !earlier.is(m.identity()):
		return errCollision(earlier.name, m.name, name)
	case repeated && (c.src.isZip() || m.linksToItself()):
		return nil
	case !m.mode.IsRegular() && !isNamed && !repeated:
		c.src.logger.WarnContext(c.src.ctx, "left out a member that matches, but is no file", "member", m.name)
		return nil
	case !m.mode.IsRegular() || m.hardLink:
		return fault.Invalid("the member %s is a folder or a link, not a file", name)
	}
	c.visited[key] = m.identity()
	for _, i := range choosing {
		c.isFound[i] = true
	}
	return c.visit(name, m)
}
