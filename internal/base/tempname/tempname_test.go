package tempname

import (
	"strings"
	"testing"
)

func TestOwnNamesAreRecognised(t *testing.T) {
	for _, name := range []string{
		New(), Hidden(), New() + ".part", "old-" + New() + "-a.csv", strings.ToLower(New()), strings.ToUpper(Hidden()),
		"a.iso" + PartSuffix, "a.iso" + RecordSuffix, ".archive-0123" + StageSuffix,
	} {
		if !Is(name) {
			t.Errorf("%s is not recognised", name)
		}
	}
}

func TestUsersNamesAreNot(t *testing.T) {
	for _, name := range []string{
		"", "fetch-", "fetch-INSTRUCTIONS.md", "fetch-INSTRUCTIONS.part", "old-fetch-REQUIREMENTS-2.txt", ".fetch-case-study.md",
		".fetch-ABCDEFGHIJKLMNOPQRSTUVWXYZ", "fetch-part", "a.fetch-part.txt", "fetch-ÄÄÄÄÄÄÄÄÄÄÄÄÄÄÄÄÄÄÄÄ",
	} {
		if Is(name) {
			t.Errorf("%s passes for a temporary name", name)
		}
	}
}
