package inherit

import (
	"encoding/binary"
	"io/fs"
	"slices"
)

// acl is a POSIX access control list as Linux stores it: a version, and then entries
// of a tag, permissions and an id. It is nil for a file that has only its mode.
type acl []byte

const aclHeaderSize, aclEntrySize = 4, 8

// The tags of the entries.
const (
	tagGroup      = 0x04
	tagNamedGroup = 0x08
	tagMask       = 0x10
	tagOthers     = 0x20
)

const allRights fs.FileMode = 0o7

// rights returns the permissions that all entries with that tag give.
func (a acl) rights(tag uint16) fs.FileMode {
	rights := allRights
	for _, field := range a.fields(tag) {
		rights &= fs.FileMode(binary.LittleEndian.Uint16(field))
	}
	return rights
}

// withoutMask returns the mode of the list's file with the group's own rights in place of the mask.
func (a acl) withoutMask(mode fs.FileMode) fs.FileMode {
	return mode &^ ((allRights &^ a.rights(tagGroup)) << 3)
}

// limited returns a copy in which the entries with that tag give no more than allowed.
func (a acl) limited(tag uint16, allowed fs.FileMode) acl {
	a = slices.Clone(a)
	for _, field := range a.fields(tag) {
		binary.LittleEndian.PutUint16(field, binary.LittleEndian.Uint16(field)&uint16(allowed))
	}
	return a
}

// fields returns the bytes that hold the permissions of each entry with that tag.
func (a acl) fields(tag uint16) (fields [][]byte) {
	for at := aclHeaderSize; at+aclEntrySize <= len(a); at += aclEntrySize {
		if binary.LittleEndian.Uint16(a[at:]) == tag {
			fields = append(fields, a[at+2:at+4])
		}
	}
	return fields
}

// ownerOnly returns a copy that gives access only to the owner. A later chmod sets exactly the entries that this clears.
func (a acl) ownerOnly() acl {
	if len(a.fields(tagMask)) == 0 {
		a = a.limited(tagGroup, 0)
	}
	return a.limited(tagMask, 0).limited(tagOthers, 0)
}

// forOtherGroup returns the list for a file that gets another group. The members of the new
// group may have had any other entry's rights, and those of the old one now count as others.
func (a acl) forOtherGroup() acl {
	common := a.rights(tagGroup) & a.rights(tagMask) & a.rights(tagOthers)
	return a.limited(tagGroup, common&a.rights(tagNamedGroup)).limited(tagOthers, common)
}
