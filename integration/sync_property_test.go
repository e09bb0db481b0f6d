package integration

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/run/naming"
	"github.com/fetch/fetch/internal/testkit/testenv"
	"github.com/fetch/fetch/internal/testkit/testfile"
)

var syncTrials = flag.Int("sync-trials", testenv.Scale(1, 2*len(targetKinds))*len(sourceKinds), "how many trials TestSyncUnderFaults makes")

// TestSyncUnderFaults goes through every pair of kinds of folder. In each round the
// source is edited, and synced with faults, with a kill and with neither. No run may leave
// a partial file or remove one against the rules. The last must end equal, and the next be idle.
func TestSyncUnderFaults(t *testing.T) {
	t.Parallel()
	seen := &eventCounter{counts: map[string]int{}}
	var running errgroup.Group
	running.SetLimit(42)
	step := 1
	if *syncTrials <= len(sourceKinds) {
		step = len(sourceKinds) + 1 // so that a few trials differ in the target's kind too
	}
	for seed := *firstSeed; seed < *firstSeed+*syncTrials*step && !t.Failed(); seed += step {
		running.Go(func() error {
			t.Run(fmt.Sprint(seed), func(t *testing.T) { newSyncTrial(t, seed, seen).run() })
			return nil
		})
	}
	_ = running.Wait()
	t.Log(seen)
	for _, event := range []string{"deleted", "moved", "kept", "failed", "was cut short", "changed with the same size"} {
		if seen.count(event) == 0 && seen.count(trialBegun) >= len(sourceKinds)*len(targetKinds) && !t.Failed() {
			t.Errorf("no trial %s", event)
		}
	}
}

// selection is a choice of files, as flags, as options and as the test understands it.
type selection struct {
	flags  string
	option fetch.Option
	takes  func(name string) bool
}

var selections = []selection{
	{"--exclude '*.log'", fetch.WithExclude("*.log"), func(name string) bool { return path.Ext(name) != ".log" }},
	{"--exclude cache", fetch.WithExclude("cache"), func(name string) bool { return !strings.Contains(name, "cache/") }},
	{"--include '*.txt'", fetch.WithInclude("*.txt"), func(name string) bool { return path.Ext(name) == ".txt" }},
	{"--depth 2", fetch.WithDepth(2), func(name string) bool { return strings.Count(name, "/") < 2 }},
	{"--shard 1/2", fetch.WithShard(1, 2), func(name string) bool { return naming.Shard(name, 2) == 1 }},
}

var syncedNames = []string{
	"a.txt", "b.log", "c d.txt", "grüße #1.txt", ".hidden", "sub/a.txt", "sub/b.log", "sub/cache/x.txt",
	"sub/deep/e.txt", "sub/deep/er/f.bin", "cache/y.txt", "100%/g.txt",
}

const (
	// swapped is a file at some times, and a folder at others.
	swapped = "swap"
	// othersPart belongs to another run.
	othersPart = "sub/other.txt.fetch-part"
)

type syncTrial struct {
	*world
	source, target *folder
	selections     []selection
	deletes, moves bool
	names          []string
	versions       int
}

func newSyncTrial(t *testing.T, seed int, seen *eventCounter) *syncTrial {
	from, to := sourceKinds[seed%len(sourceKinds)], targetKinds[seed/len(sourceKinds)%len(targetKinds)]
	s := &syncTrial{world: newWorld(t, seed), names: syncedNames}
	s.seen, s.source, s.target = seen, s.newFolder(from, "from"), s.newFolder(to, "to")
	s.moves = from != "index" && s.oneIn(4)
	s.deletes = !s.moves && !s.oneIn(4)
	for _, choice := range selections {
		if s.oneIn(6) {
			s.selections = append(s.selections, choice)
		}
	}
	if s.deletes && len(s.selections) == 0 {
		s.names = append(slices.Clip(s.names), swapped, swapped+"/in.txt")
	}
	seen.note(trialBegun)
	t.Logf("%s to %s %s", from, to, s.flags())
	return s
}

func (s *syncTrial) run() {
	for range 8 {
		s.put(s.source, pick(s.trial, s.names...), testfile.Old)
		s.put(s.target, pick(s.trial, s.names...), testfile.Old.AddDate(-1, 0, 0))
	}
	s.target.write(othersPart, "another run's", testfile.Old)
	for round := range 2 {
		if round > 0 {
			s.edit()
		}
		s.watch("with faults", s.syncWithFaults)
		s.watch("with a kill", s.syncWithAKill)
		s.watch("without faults", s.syncWithoutFaults)
		s.checkIdle()
	}
}

func (s *syncTrial) content(size int) string {
	s.versions++
	return (fmt.Sprintf("%03d", s.versions) + string(testfile.Random(byte(s.versions), size)))[:size]
}

// put keeps to a few sizes, so that many versions differ only in their bytes.
func (s *syncTrial) put(f *folder, name string, modTime time.Time) {
	if strings.HasPrefix(name, swapped) {
		f.remove(swapped)
	}
	f.write(name, s.content(pick(s.trial, 0, 10, 10, 10, 70_000)), modTime)
}

func (s *syncTrial) edit() {
	for range 4 {
		name := pick(s.trial, s.names...)
		old, exists := s.source.read()[name]
		switch {
		case !exists:
			s.put(s.source, name, time.Now())
		case s.oneIn(2):
			s.source.write(name, s.content(len(old)), time.Now())
			s.seen.note("changed with the same size")
		default:
			s.source.remove(pick(s.trial, name, strings.Split(name, "/")[0]))
		}
	}
}

func (s *syncTrial) takes(name string) bool {
	leavesOut := func(choice selection) bool { return !choice.takes(name) }
	return name != othersPart && !slices.ContainsFunc(s.selections, leavesOut)
}

func (s *syncTrial) options() (options []fetch.Option) {
	for _, choice := range s.selections {
		options = append(options, choice.option)
	}
	if s.deletes {
		options = append(options, fetch.WithDelete())
	}
	if s.moves {
		options = append(options, fetch.WithMove())
	}
	return options
}

func (s *syncTrial) flags() string {
	flags := fmt.Sprintf("--delete=%v --move=%v", s.deletes, s.moves)
	for _, choice := range s.selections {
		flags += " " + choice.flags
	}
	return flags
}

func (s *syncTrial) sync(ctx context.Context, attempts int) (map[fetch.Status]int, error) {
	client := s.client(attempts)
	defer client.Close()
	return tally(client.Sync(ctx, s.source.url, s.target.url, s.options()...))
}

func (s *syncTrial) syncWithFaults() (isWhole bool) {
	ctx, cancel := context.WithCancel(s.Context())
	defer cancel()
	s.faults.set(faultRules{oneIn: pick(s.trial, 5, 15, 40), interrupt: cancel, interruptAt: s.random.IntN(300)})
	_, err := s.sync(ctx, pick(s.trial, 1, 3))
	if err != nil {
		s.seen.note("failed")
	}
	return err == nil
}

// syncWithAKill ends the command at some request, or after some result.
func (s *syncTrial) syncWithAKill() (isWhole bool) {
	if !hasProcesses {
		s.seen.note("was cut short")
		return s.syncWithFaults()
	}
	home := s.TempDir()
	if s.sshDir != "" {
		must(s, os.Symlink(s.sshDir, filepath.Join(home, ".ssh")))
	}
	cmd := commandLine(s.T, home, fmt.Sprintf("exec fetch sync --json %s '%s' '%s'", s.flags(), s.source.url, s.target.url))
	cmd.Env = slices.Concat(cmd.Env, []string{"HOME=" + home, "FETCH_CACHE_DIR=" + s.cacheDir}, s.bucketVariables())
	output, err := cmd.StdoutPipe()
	must(s, err)
	must(s, cmd.Start())
	kill := sync.OnceFunc(func() { _ = cmd.Process.Kill() }) // it may have ended
	s.faults.set(faultRules{interrupt: kill, interruptAt: s.random.IntN(60)})
	for lines, left := bufio.NewScanner(output), s.random.IntN(12); lines.Scan(); left-- {
		if left == 0 {
			kill()
		}
	}
	err = cmd.Wait()
	if !cmd.ProcessState.Exited() {
		s.seen.note("was cut short")
	}
	return err == nil
}

// syncWithoutFaults may fail only if the source has no file.
func (s *syncTrial) syncWithoutFaults() (isWhole bool) {
	hasFiles := slices.ContainsFunc(slices.Collect(maps.Keys(s.source.read())), s.takes)
	_, err := s.sync(s.Context(), 2)
	if err != nil && hasFiles {
		s.Fatalf("with no faults: %v", err)
	}
	return err == nil
}

// checkIdle lets an empty file be opened at each end, since some servers give that size for any.
func (s *syncTrial) checkIdle() {
	mayOpen := 0
	for _, content := range s.source.read() {
		if content == "" {
			mayOpen += 2
		}
	}
	s.faults.set(faultRules{})
	counts, _ := s.sync(s.Context(), 2)
	_, transfers := s.faults.set(faultRules{})
	if counts[fetch.Saved]+counts[fetch.Resumed]+counts[fetch.Deleted] > 0 || transfers > mayOpen {
		s.Fatalf("the next run was not idle: %v, with %d transfers", counts, transfers)
	}
}

// watch does one run, and checks both folders against the rules afterwards.
func (s *syncTrial) watch(when string, run func() (isWhole bool)) {
	source, old := s.source.read(), s.target.read()
	isWhole := run()
	s.faults.drain()
	left, target := s.source.read(), s.target.read()
	require := func(holds bool, name, complaint string) {
		if !holds {
			s.Fatalf("%s: %s %s", when, name, complaint)
		}
	}
	allCopied := true
	for name, content := range source {
		if isTemporary(name) { // a move writes one there, to see whether it shows at the target
			continue
		}
		isCopied := has(target, name, content)
		allCopied = allCopied && (isCopied || !s.takes(name))
		require(isCopied || !isWhole || !s.takes(name), name, "is not at the target after a success")
		isMoved := s.moves && s.takes(name) && isCopied && !hasName(left, name)
		require(isMoved || has(left, name, content), name, "is gone from the source")
		require(isMoved || !isWhole || !s.moves || !s.takes(name), name, "is still in the source after a move")
		s.noteIf(isMoved, "moved")
	}
	for name, content := range target {
		isRight := has(old, name, content) || s.takes(name) && has(source, name, content)
		require(isRight || isTemporary(name), name, "is neither the old file nor the source's")
	}
	for name := range old {
		mustBeDeleted := s.deletes && s.takes(name) && !hasName(source, name)
		switch {
		case isTemporary(name), !hasName(target, name) && !isWhole && s.isSetAside(old[name], target):
		case hasName(target, name):
			require(!mustBeDeleted || !isWhole, name, "is still at the target after a success")
			s.noteIf(s.deletes && !hasName(source, name) && isWhole && name != othersPart, "kept")
		default:
			require(mustBeDeleted && len(source) > 0, name, "was removed against the rules")
			require(allCopied || strings.HasPrefix(name, swapped), name, "was removed before all was copied")
			s.seen.note("deleted")
		}
	}
}

// isSetAside allows for SFTP, where a fault in renaming looks like a server that will not rename onto a file.
func (s *syncTrial) isSetAside(content string, target testfile.Tree) bool {
	for name := range target {
		if strings.HasPrefix(s.target.url, "sftp:") && isTemporary(name) && path.Ext(name) == ".old" && target[name] == content {
			return true
		}
	}
	return false
}

func (s *syncTrial) noteIf(happened bool, event string) {
	if happened {
		s.seen.note(event)
	}
}

func hasName(files testfile.Tree, name string) bool {
	_, found := files[name]
	return found
}

func has(files testfile.Tree, name, content string) bool {
	return hasName(files, name) && files[name] == content
}

// isTemporary reports what a run of the trial's own may leave when it is cut short.
func isTemporary(name string) bool { return strings.Contains(name, "fetch-") && name != othersPart }
