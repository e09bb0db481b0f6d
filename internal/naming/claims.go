package naming

import (
	"hash/maphash"
	"runtime"
	"strings"
	"sync"
)

// Verdict is the answer to a claim.
type Verdict int

// The verdicts.
const (
	Granted Verdict = iota
	// Repeated means that the same source already has the path.
	Repeated
	// Contested means that another source wants the path.
	Contested
)

// An owner is a source's hash, with these marks in its low bits.
const (
	taken = 1 << iota
	contested
	marks = taken | contested
)

// Claims knows which source each path of a batch belongs to. It keeps only
// hashes, so that a million take little memory. It is safe for concurrent use.
type Claims struct {
	seed   maphash.Seed
	mu     sync.Mutex
	owners map[uint64]uint64
}

// NewClaims returns an empty set.
func NewClaims() *Claims { return &Claims{seed: maphash.MakeSeed(), owners: map[uint64]uint64{}} }

// Announce notes a claim to come, so that even the first of two is refused.
func (c *Claims) Announce(path, source string) { c.claim(path, source, 0) }

// Take claims a path.
func (c *Claims) Take(path, source string) Verdict { return c.claim(path, source, taken) }

func (c *Claims) claim(path, source string, mark uint64) Verdict {
	if runtime.GOOS == "windows" || runtime.GOOS == "darwin" { // their usual file systems ignore case
		path = strings.ToLower(path)
	}
	key, claimant := maphash.String(c.seed, path), maphash.String(c.seed, source)&^marks
	c.mu.Lock()
	defer c.mu.Unlock()
	owner, known := c.owners[key]
	switch {
	case !known, owner == claimant:
		c.owners[key] = claimant | mark
		return Granted
	case owner&^marks == claimant && owner&taken != 0:
		return Repeated
	}
	c.owners[key] = owner | contested
	return Contested
}
