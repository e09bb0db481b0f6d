package syncstate

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func entry(n int) Entry { return Entry{uint64(n), uint64(n) + 1, uint64(n) + 2} }

func mustClose(t *testing.T, s *State, coveredAll bool) {
	t.Helper()
	if err := s.Close(coveredAll); err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, dir, key string, entries map[string]Entry) (path string) {
	t.Helper()
	s := Open(dir, key, false)
	for name, e := range entries {
		s.Put(name, e)
	}
	mustClose(t, s, false)
	return s.path
}

func want(t *testing.T, s *State, name string, want Entry, wantFound bool) {
	t.Helper()
	if got, found := s.Get(name); got != want || found != wantFound {
		t.Errorf("%s: got %v, %v; want %v, %v", name, got, found, want, wantFound)
	}
}

func TestTheLastEntryCountsForItsTargetAlone(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "target", map[string]Entry{"a": entry(1), "b": entry(2)})
	path := write(t, dir, "target", map[string]Entry{"a": entry(3)})
	s := Open(dir, "target", true)
	want(t, s, "a", entry(3), true)
	want(t, s, "b", entry(2), true)
	want(t, Open(dir, "other", true), "a", Entry{}, false)
	if !IsOwn(filepath.Base(path)) {
		t.Errorf("%s is not recognised", path)
	}
}

func TestADifferenceOutlastsAKill(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "target", map[string]Entry{"a": entry(1)})
	killed := Open(dir, "target", false)
	killed.Put("a", Entry{})
	want(t, Open(dir, "target", true), "a", Entry{}, true)
	mustClose(t, killed, false)
}

func TestRowsAfterATornOneAreRead(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "target", map[string]Entry{"a": entry(1)})
	path := write(t, dir, "target", map[string]Entry{"b": entry(2)})
	if err := os.Truncate(path, rowSize+5); err != nil {
		t.Fatal(err)
	}
	write(t, dir, "target", map[string]Entry{"c": entry(3)})
	s := Open(dir, "target", true)
	want(t, s, "a", entry(1), true)
	want(t, s, "b", Entry{}, false)
	want(t, s, "c", entry(3), true)
}

func TestOnlyAWholeRunDropsUnusedRows(t *testing.T) {
	dir, entries := t.TempDir(), map[string]Entry{}
	for i := range 1000 {
		entries[fmt.Sprint(i)] = entry(i)
	}
	write(t, dir, "target", entries)
	for _, coveredAll := range []bool{false, true} {
		s := Open(dir, "target", false)
		want(t, s, "1", entry(1), true)
		mustClose(t, s, coveredAll)
		s = Open(dir, "target", true)
		want(t, s, "1", entry(1), true)
		if _, isKept := s.Get("2"); isKept == coveredAll {
			t.Errorf("covered all: %v, but an unused row is kept: %v", coveredAll, isKept)
		}
	}
}

func TestAStateThatIsLongUnusedIsRemoved(t *testing.T) {
	dir, entries := t.TempDir(), map[string]Entry{"a": entry(1)}
	write(t, dir, "recent", entries)
	if err := os.Chtimes(write(t, dir, "idle", entries), time.Time{}, time.Now().Add(-maxIdle-time.Hour)); err != nil {
		t.Fatal(err)
	}
	write(t, dir, "new", entries)
	want(t, Open(dir, "recent", true), "a", entry(1), true)
	want(t, Open(dir, "idle", true), "a", Entry{}, false)
}

func TestAHashIsThatOfItsFieldsWithSpaces(t *testing.T) {
	long := strings.Repeat("x", 1000)
	for text, fields := range map[string][]string{"a": {"a"}, "1  tag": {"1", "", "tag"}, " " + long: {"", long}} {
		sum := sha256.Sum256([]byte(text))
		if Hash(fields...) != binary.LittleEndian.Uint64(sum[:]) {
			t.Errorf("%.20q has another hash, so stored rows would no longer match", fields)
		}
	}
}
