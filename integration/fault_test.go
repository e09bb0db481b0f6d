package integration

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/s3test"
	"github.com/fetch/fetch/internal/testkit/testenv"
	"github.com/fetch/fetch/schemes/sftp"
)

const (
	// quickTrials give each workload one trial on each scheme, and fullTrials are enough for every fault to happen.
	quickTrials, fullTrials = 25, 250
	// faultyCalls is how many calls of a trial come before the one without faults.
	faultyCalls = 4
	// A call that is to notice a stall gives up soon. One whose outcome rests on
	// an answer waits for longer than any load can delay it.
	shortTimeout, longTimeout = 150 * time.Millisecond, time.Minute
)

var (
	trials    = flag.Int("trials", testenv.Scale(quickTrials, fullTrials), "how many trials TestFaults makes")
	firstSeed = flag.Int("seed", 0, "the seed of its first trial")
)

// TestFaults reads, saves, mirrors and uploads files while servers, other
// processes and the user interfere at random. Success must be exactly one
// version, which was current at some time during the call. Failure must leave
// the old file or the user's edit. Once the faults stop, a last run must succeed.
//
// A seed fixes what is drawn, but not which of several connections draws first.
func TestFaults(t *testing.T) {
	t.Parallel()
	seen := newEventCounter()
	var running errgroup.Group
	running.SetLimit(16)
	for seed := *firstSeed; seed < *firstSeed+*trials && !t.Failed(); seed++ {
		running.Go(func() error {
			t.Run(fmt.Sprint(seed), func(t *testing.T) { runTrial(t, seed, seen) })
			return nil
		})
	}
	_ = running.Wait()
	t.Log(seen)
	if !t.Failed() && seen.count(trialBegun) >= fullTrials {
		seen.checkNothingIsMissing(t)
	}
}

// trial is one source, and a series of calls that share a target.
type trial struct {
	*testing.T
	random *rand.Rand
	seen   *eventCounter
	// scheme is that of the source.
	scheme string
	// timeout is the stall timeout of the present call.
	timeout time.Duration
	// bucket is nil unless the source or the target is in one.
	bucket *s3test.Server
}

func runTrial(t *testing.T, seed int, seen *eventCounter) {
	workloads := []func(*trial){tryDownloads, tryDownloads, tryDownloads, tryMirrors, tryUploads}
	schemes := []string{"http", "https", "ftp", "sftp", "s3"}
	seen.note(trialBegun)
	tr := &trial{T: t, random: rand.New(rand.NewPCG(uint64(seed), 1)), seen: seen, scheme: schemes[seed/len(workloads)%len(schemes)]}
	workloads[seed%len(workloads)](tr)
}

func (tr *trial) oneIn(n int) bool { return tr.random.IntN(n) == 0 }

func pick[T comparable](tr *trial, choices ...T) T { return choices[tr.random.IntN(len(choices))] }

// newClient trusts the SSH host keys in sshDir.
func (tr *trial) newClient(sshDir string) *fetch.Client {
	registry := fetch.NewRegistry()
	must(tr, registry.Register("sftp", sftp.Config{Dir: sshDir, NoAgent: true}.New))
	if tr.bucket != nil {
		must(tr, registry.Register("s3", tr.bucketConfig().New))
	}
	return newClient(tr, fetch.Config{Registry: registry, Attempts: 2 + tr.random.IntN(4), StallTimeout: tr.timeout})
}

func (tr *trial) segments() fetch.Option { return fetch.WithSegments(pick(tr, 1, 2, 4)) }

// noteOutcome counts a call that was made under faults.
func (tr *trial) noteOutcome(workload string, err error) {
	for _, group := range []string{workload, tr.scheme} {
		tr.seen.require(group + " succeeded")
		if err == nil {
			tr.seen.note(group + " succeeded")
		} else {
			tr.seen.note(group + " failed")
		}
	}
}
