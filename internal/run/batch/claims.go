package batch

import (
	"errors"
	"hash/maphash"
	"io/fs"
	"runtime"
	"sync"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/run/naming"
	"github.com/fetch/fetch/internal/transfer"
)

// maxKeptErrors bounds the memory that a long batch of failures takes.
const maxKeptErrors = 10_000

var (
	errRepeated    = errors.New("the batch already has this file")
	errFirstFailed = errors.New("an earlier job for the same file failed")
)

// nameClaims gives each name to one item, and makes the items that repeat that one
// share its result. It is safe for concurrent use.
type nameClaims struct {
	seed maphash.Seed

	// mu guards the rest.
	mu     sync.Mutex
	claims *naming.Claims
	// waiting has a key for each file that is not done yet.
	waiting map[uint64][]*item
	failed  map[uint64]error
}

func newNameClaims(mayWrite bool) *nameClaims {
	foldsCase := disk.FoldsCase
	if !mayWrite { // finding out would write
		foldsCase = func(string) bool { return runtime.GOOS == "windows" || runtime.GOOS == "darwin" }
	}
	return &nameClaims{
		seed:   maphash.MakeSeed(),
		claims: naming.NewClaims(foldsCase), waiting: map[uint64][]*item{}, failed: map[uint64]error{},
	}
}

// announce notes a claim to come, so that even the first of two is refused.
func (n *nameClaims) announce(it *item) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !it.renames() {
		n.claims.Announce(it.path(), it.identity())
	}
}

// claim gives the item its name, unless another has it. It must be followed by finish, whatever it returns.
// An item whose response names it claims again for each of its sources.
func (n *nameClaims) claim(it *item) error {
	path, identity := it.path(), it.identity()
	name := path
	if it.renames() {
		name += identity
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	ownsName := it.claimed != "" && !it.isRepeat
	if ownsName && it.claimed == path+identity {
		return nil
	}
	answer := n.claims.Take(name, identity)
	if answer == naming.Contested || answer == naming.Repeated && ownsName {
		return errContested(path)
	}
	var repeats []*item
	if ownsName {
		repeats = n.waiting[n.key(it)]
		delete(n.waiting, n.key(it))
	}
	if it.claimed, it.isRepeat = path+identity, answer == naming.Repeated; it.isRepeat {
		return errRepeated
	}
	n.waiting[n.key(it)] = repeats
	return nil
}

// claimSymlinked claims the file that a symlink at the item's name leads to.
func (n *nameClaims) claimSymlinked(it *item, path string) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.claims.Take(path, it.identity()) == naming.Contested {
		return errContested(path)
	}
	return nil
}

func errContested(path string) error {
	return fault.Mark(fault.OtherNames, fault.New(fs.ErrExist, "another URL also wants the name %s", path))
}

func (n *nameClaims) key(it *item) uint64 { return maphash.String(n.seed, it.claimed) }

// outcome is an item and its result.
type outcome struct {
	item   *item
	result transfer.Result
}

// finish returns the results that are known once an item has this one: its
// own, unless it is a repeat that has to wait, and those of its repeats.
func (n *nameClaims) finish(it *item, result transfer.Result) []outcome {
	if it.claimed == "" {
		return []outcome{{it, result}}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	key := n.key(it)
	repeats, pending := n.waiting[key]
	switch {
	case it.isRepeat && pending:
		n.waiting[key] = append(repeats, it)
		return nil
	case it.isRepeat:
		return []outcome{{it, repeated(it, n.failed[key])}}
	}
	delete(n.waiting, key)
	n.noteFailure(key, result.Err)
	results := []outcome{{it, result}}
	for _, repeat := range repeats {
		results = append(results, outcome{repeat, repeated(repeat, result.Err)})
	}
	return results
}

func (n *nameClaims) noteFailure(key uint64, err error) {
	switch {
	case err == nil:
	case len(n.failed) < maxKeptErrors:
		n.failed[key] = err
	default:
		n.failed[key] = errFirstFailed
	}
}

func repeated(it *item, firstErr error) transfer.Result {
	if firstErr != nil {
		return it.failed(firstErr)
	}
	return it.skipped()
}
