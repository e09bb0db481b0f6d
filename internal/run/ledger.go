package run

import (
	"errors"
	"hash/maphash"
	"io/fs"
	"runtime"
	"sync"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/run/naming"
)

// maxKeptErrors bounds the memory that a long batch of failures takes.
const maxKeptErrors = 10_000

var (
	errRepeated    = errors.New("the batch already has this file")
	errFirstFailed = errors.New("an earlier job for the same file failed")
)

// ledger gives each name to one item, and makes the items that repeat that one
// share its outcome. It is safe for concurrent use.
type ledger struct {
	seed maphash.Seed

	// mu guards the rest.
	mu     sync.Mutex
	claims *naming.Claims
	// waiting has a key for each file that is not done yet.
	waiting map[uint64][]*item
	failed  map[uint64]error
}

func newLedger(dryRun bool) *ledger {
	foldsCase := disk.FoldsCase
	if dryRun { // finding out would write
		foldsCase = func(string) bool { return runtime.GOOS == "windows" || runtime.GOOS == "darwin" }
	}
	return &ledger{
		seed:   maphash.MakeSeed(),
		claims: naming.NewClaims(foldsCase), waiting: map[uint64][]*item{}, failed: map[uint64]error{},
	}
}

// announce notes a claim to come, so that even the first of two is refused.
func (l *ledger) announce(it *item) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !it.renames() {
		l.claims.Announce(it.path(), it.identity())
	}
}

// claim must be followed by conclude, whatever it returns.
func (l *ledger) claim(it *item) error {
	path, identity := it.path(), it.identity()
	name := path
	if it.renames() {
		name += identity
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	verdict := l.claims.Take(name, identity)
	if verdict == naming.Contested {
		return errContested(path)
	}
	it.claimed = path + identity
	it.isRepeat = verdict == naming.Repeated
	if it.isRepeat {
		return errRepeated
	}
	l.waiting[l.key(it)] = nil
	return nil
}

// claimLinked claims the file that the item's name leads to.
func (l *ledger) claimLinked(it *item, path string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.claims.Take(path, it.identity()) == naming.Contested {
		return errContested(path)
	}
	return nil
}

func errContested(path string) error {
	return fault.Mark(fault.OtherNames, fault.New(fs.ErrExist, "another URL also wants the name %s", path))
}

func (l *ledger) key(it *item) uint64 { return maphash.String(l.seed, it.claimed) }

// conclude returns the outcomes that are known once an item has this one: its
// own, unless it is a repeat that has to wait, and those of its repeats.
func (l *ledger) conclude(it *item, outcome Outcome) []Outcome {
	if it.claimed == "" {
		return []Outcome{outcome}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	key := l.key(it)
	repeats, pending := l.waiting[key]
	switch {
	case it.isRepeat && pending:
		l.waiting[key] = append(repeats, it)
		return nil
	case it.isRepeat:
		return []Outcome{repeated(it, l.failed[key])}
	}
	delete(l.waiting, key)
	l.noteFailure(key, outcome.Err)
	outcomes := []Outcome{outcome}
	for _, repeat := range repeats {
		outcomes = append(outcomes, repeated(repeat, outcome.Err))
	}
	return outcomes
}

func (l *ledger) noteFailure(key uint64, err error) {
	switch {
	case err == nil:
	case len(l.failed) < maxKeptErrors:
		l.failed[key] = err
	default:
		l.failed[key] = errFirstFailed
	}
}

func repeated(it *item, firstErr error) Outcome {
	if firstErr != nil {
		return it.failed(firstErr)
	}
	return it.skipped()
}
