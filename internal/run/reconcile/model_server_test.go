package reconcile_test

import (
	"crypto/md5"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/fetch/fetch/schemes"
)

// This file has the servers of the model test. They share no code with the product.

// volume holds files and folders in memory. A path has slashes, and none at either end.
type volume struct {
	// store gives the name under which a new entry is kept, and key is equal for the names of one entry.
	store, key func(string) string
	// nodes are by the keys of their paths.
	nodes  map[string]*node
	writes int
	// inMem is nil unless package mem serves the files. The nodes are then the oracle's copy of them.
	inMem memStore
}

type node struct {
	path     string
	isFolder bool
	content  string
	// written is by the true clock, and modTime by the server's.
	written, modTime time.Time
	serial           int
}

func eachName(path string, change func(string) string) string {
	names := strings.Split(path, "/")
	for i, name := range names {
		names[i] = change(name)
	}
	return strings.Join(names, "/")
}

func (v *volume) keyOf(path string) string { return eachName(eachName(path, v.store), v.key) }

func (v *volume) at(path string) *node {
	if path == "" {
		return &node{isFolder: true}
	}
	return v.nodes[v.keyOf(path)]
}

func folderOf(name string) string { return name[:max(strings.LastIndex(name, "/"), 0)] }

// add returns the node at name, which it makes if need be, with the folders above. It is nil if another kind is in the way.
func (v *volume) add(name string, isFolder bool) *node {
	name = eachName(name, v.store)
	if n := v.at(name); n != nil {
		if n.isFolder != isFolder {
			return nil
		}
		return n
	}
	above, last := path.Split(name)
	parent := v.add(strings.TrimSuffix(above, "/"), true)
	if parent == nil {
		return nil
	}
	n := &node{path: path.Join(parent.path, last), isFolder: isFolder}
	v.nodes[v.keyOf(name)] = n
	return n
}

func (v *volume) write(name, content string, modTime time.Time) *node {
	n := v.add(name, false)
	if n != nil {
		v.writes++
		n.content, n.written, n.modTime, n.serial = content, time.Now(), modTime.Truncate(time.Second), v.writes
		v.storeInMem(n)
	}
	return n
}

// below returns all that is under a folder, in order.
func (v *volume) below(folder string) (nodes []*node) {
	prefix := strings.TrimPrefix(v.keyOf(folder)+"/", "/")
	for _, key := range slices.Sorted(maps.Keys(v.nodes)) {
		if strings.HasPrefix(key, prefix) {
			nodes = append(nodes, v.nodes[key])
		}
	}
	return nodes
}

// hasTwin reports that another file differs from the one at name only in case or Unicode form, and has its size and time.
func (v *volume) hasTwin(name string) bool {
	n := v.at(name)
	return slices.ContainsFunc(v.below(""), func(other *node) bool {
		isAlike := strings.EqualFold(norm.NFC.String(other.path), norm.NFC.String(n.path))
		return other != n && isAlike && len(other.content) == len(n.content) && other.modTime.Equal(n.modTime)
	})
}

func (v *volume) removeAll(name string) {
	for _, n := range v.below(name) {
		delete(v.nodes, v.keyOf(n.path))
		v.removeFromMem(n.path)
	}
	v.removeFromMem(name)
	delete(v.nodes, v.keyOf(name))
}

type tagKind int

const (
	noTags tagKind = iota
	serialTags
	md5Tags
)

// server is one side's view of a volume, and how it misbehaves.
type server struct {
	*volume
	// root is the folder that the server's URLs start at.
	root string

	isStore, canRename, keepsTimes, checksConditions, isReadOnly bool
	tags                                                         tagKind
	// mayBeGateway makes it say that its versions may be stale, though none is.
	mayBeGateway bool
	// skew is how far its clock is ahead.
	skew time.Duration

	// cache is nil unless one answers for files. It keeps whatever it has seen.
	cache map[string]node
	// storesLessOneIn and cutsListingOneIn say how rare those faults are. 0 is never.
	storesLessOneIn, cutsListingOneIn int
	// hidden has the paths that its listings leave out without a word.
	hidden map[string]bool
	// away, if isAway, is the folder that looks empty, as a mount point does.
	away   string
	isAway bool
}

func (s *server) now() time.Time { return time.Now().Add(s.skew) }

func (s *server) full(name string) string { return strings.Trim(s.root+"/"+name, "/") }

func (s *server) visible(name string) *node {
	n := s.at(s.full(name))
	isUnmounted := s.isAway && n != nil && n.path != s.full(s.away) && strings.HasPrefix(n.path+"/", strings.TrimPrefix(s.full(s.away)+"/", "/"))
	if isUnmounted {
		return nil
	}
	return n
}

func (s *server) describe(n *node) schemes.Info {
	info := schemes.Info{Name: path.Base(n.path), Size: int64(len(n.content)), ModTime: n.modTime, VersionMayBeStale: s.mayBeGateway}
	switch {
	case n.isFolder:
		return schemes.Info{Name: info.Name, Size: -1, Mode: fs.ModeDir}
	case s.tags == serialTags:
		info.Version = fmt.Sprintf("%06d", n.serial)
	case s.tags == md5Tags:
		info.Version = fmt.Sprintf("%x", md5.Sum([]byte(n.content)))
	}
	return info
}
