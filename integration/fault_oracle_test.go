package integration

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// outcome is what a call reports about one file.
type outcome int

const (
	outcomeSuccess outcome = iota
	outcomeFailure
	// A process that is killed may have finished or not.
	outcomeUnknown
)

func outcomeOf(err error) outcome {
	if err != nil {
		return outcomeFailure
	}
	return outcomeSuccess
}

// guardedFile is a call's target. It is checked only by comparing its bytes with the versions of its source.
type guardedFile struct {
	path   string
	source *unreliable
	// old is what a failure must leave, and nil if there is no file.
	old []byte
	// edited says that the user wrote old during the present call.
	edited bool
}

func (g *guardedFile) read(tr *trial) []byte {
	got, err := os.ReadFile(g.path)
	if !errors.Is(err, fs.ErrNotExist) {
		must(tr, err)
	}
	return got
}

// check fails the trial unless the file agrees with the call's outcome.
func (g *guardedFile) check(tr *trial, how outcome, report string) {
	tr.Helper()
	got := g.read(tr)
	intact := bytes.Equal(got, g.old) && (got == nil) == (g.old == nil)
	current := g.source.isOneVersion(got, false)
	switch {
	case g.edited && !intact:
		tr.Fatalf("%s: the user's edit was lost; %s", tr.scheme, report)
	case how == outcomeSuccess && !current:
		tr.Fatalf("%s: a success gave %s; %s", tr.scheme, g.source.diagnose(got), report)
	case how == outcomeFailure && !intact, !intact && !current:
		tr.Fatalf("%s: the old file gave way to %s; %s", tr.scheme, g.source.diagnose(got), report)
	}
}

// checkAndAdvance checks the file, and makes it the old one of the next call.
func (g *guardedFile) checkAndAdvance(tr *trial, how outcome, report string) {
	tr.Helper()
	g.check(tr, how, report)
	g.old, g.edited = g.read(tr), false
}

// edit writes to the file as its user would.
func (g *guardedFile) edit(tr *trial) {
	// The length differs from the old one, since a file's time may be too coarse to show the edit.
	mine := bytes.Repeat([]byte("e"), len(g.old)%100+1)
	err := os.WriteFile(g.path, mine, 0o644)
	if err != nil {
		tr.Error(err)
	}
	g.old, g.edited = mine, true
	tr.seen.note(localEdit)
}

// diagnose says which versions got starts and ends as, with -1 for none.
func (u *unreliable) diagnose(got []byte) string {
	u.mu.Lock()
	defer u.mu.Unlock()
	const sample = 8
	first, last := -1, -1
	for version := 0; version <= len(u.history) && len(got) >= sample && len(got) <= u.size; version++ {
		want := u.content(version)[:len(got)]
		if bytes.HasPrefix(want, got[:sample]) {
			first = version
		}
		if bytes.HasSuffix(want, got[len(got)-sample:]) {
			last = version
		}
	}
	return fmt.Sprintf("%d of %d bytes, from version %d to %d (the call began at %d, size fault %q, versions from 1: %+v)",
		len(got), u.size, first, last, u.callBegan, u.wrongSize, u.history)
}
