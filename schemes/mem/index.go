package mem

import (
	"cmp"
	"math/rand/v2"
	"strings"
)

// name says where an object is.
type name struct{ bucket, key string }

// compare orders names by bucket and then by key, byte by byte.
func (n name) compare(other name) int {
	return cmp.Or(strings.Compare(n.bucket, other.bucket), strings.Compare(n.key, other.key))
}

// index holds objects in the order of their names. The zero value is empty.
//
// It is a treap, so each operation takes logarithmic time. A map would need sorting
// for each listing, and a client lists whenever it finds that a name is no key.
type index struct{ root *node }

// node has lesser names to its left, greater ones to its right, and no higher priority below it.
type node struct {
	name        name
	object      *object
	priority    uint64
	left, right *node
}

// seek returns the first node whose name is not before from, or nil.
func (x *index) seek(from name) (first *node) {
	for n := x.root; n != nil; {
		if n.name.compare(from) < 0 {
			n = n.right
		} else {
			first, n = n, n.left
		}
	}
	return first
}

// get returns the object of that name, or nil.
func (x *index) get(at name) *object {
	if n := x.seek(at); n != nil && n.name == at {
		return n.object
	}
	return nil
}

// set adds an object, or replaces the one of that name.
func (x *index) set(at name, o *object) {
	before, after := split(x.root, at)
	x.root = join(join(before, &node{name: at, object: o, priority: rand.Uint64()}), after)
}

// remove takes out the object of that name, if there is one.
func (x *index) remove(at name) { x.root = join(split(x.root, at)) }

// split divides a tree into the names before and after at, and drops the node of that name.
func split(n *node, at name) (before, after *node) {
	if n == nil {
		return nil, nil
	}
	switch order := n.name.compare(at); {
	case order < 0:
		n.right, after = split(n.right, at)
		return n, after
	case order > 0:
		before, n.left = split(n.left, at)
		return before, n
	}
	return n.left, n.right
}

// join makes one tree of two. All the names in before come before those in after.
func join(before, after *node) *node {
	switch {
	case before == nil || after == nil:
		return cmp.Or(before, after)
	case before.priority > after.priority:
		before.right = join(before.right, after)
		return before
	}
	after.left = join(before, after.left)
	return after
}
