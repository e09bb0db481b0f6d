package inherit

import (
	"bytes"
	"testing"
)

func listOf(group, namedGroup, mask, others byte) acl {
	list := acl{2, 0, 0, 0}
	for _, entry := range [][2]byte{{1, 6}, {tagGroup, group}, {tagNamedGroup, namedGroup}, {tagMask, mask}, {tagOthers, others}} {
		list = append(list, entry[0], 0, entry[1], 0, 9, 0, 0, 0)
	}
	return list
}

func TestNobodyGainsByAChangeOfGroup(t *testing.T) {
	for name, c := range map[string]struct{ old, want acl }{
		"the group could read":          {listOf(6, 6, 6, 0), listOf(0, 6, 6, 0)},
		"the group was shut out":        {listOf(0, 6, 6, 4), listOf(0, 6, 6, 0)},
		"a named group was shut out":    {listOf(4, 0, 4, 4), listOf(0, 0, 4, 4)},
		"the mask shut the group out":   {listOf(4, 4, 0, 4), listOf(0, 4, 0, 0)},
		"everyone could read, and more": {listOf(6, 6, 6, 4), listOf(4, 6, 6, 4)},
	} {
		if got := c.old.forOtherGroup(); !bytes.Equal(got, c.want) {
			t.Errorf("%s: got %x; want %x", name, got, c.want)
		}
	}
}

func TestAClosedListKeepsItsNamedEntries(t *testing.T) {
	if got, want := listOf(4, 6, 6, 4).ownerOnly(), listOf(4, 6, 0, 0); !bytes.Equal(got, want) {
		t.Errorf("got %x; want %x", got, want)
	}
}
