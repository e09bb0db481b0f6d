package integration

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/fetch/fetch"
)

type fault = string

const (
	noFault fault = ""

	// These affect one request.
	cut          fault = "cut"
	stall        fault = "stall"
	refusal      fault = "refusal"
	ignoredRange fault = "ignored range"
	shiftedRange fault = "shifted range"
	silence      fault = "silence"
	pageInstead  fault = "login page"
	noContent    fault = "204"

	// These make a new version: by a rename, in place, and at another path.
	change     fault = "change"
	rewrite    fault = "rewrite in place"
	repointing fault = "re-pointed redirect"

	// These last for a whole call.
	sizeTooSmall fault = "size too small"
	sizeTooLarge fault = "size too large"
	sizeZero     fault = "size 0"
	sizeAbsent   fault = "size absent"

	// These happen on the client's side.
	cancellation  fault = "cancellation"
	frozenFolder  fault = "snapshot"
	localEdit     fault = "local edit"
	deletedPart   fault = "deleted part"
	realKill      fault = "kill -9"
	rivalProcess  fault = "rival process"
	brokenListing fault = "broken listing"
	brokenUpload  fault = "broken upload"
	brokenPart    fault = "broken part of an upload"
	tornUpload    fault = "upload of a file being rewritten"
)

const trialBegun = "trials"

// eventCounter counts what happened, so that a test can fail if some fault no longer occurs in any trial.
type eventCounter struct {
	mu sync.Mutex
	// counts has a zero for whatever must happen and has not.
	counts map[string]int
}

func newEventCounter() *eventCounter {
	c := &eventCounter{counts: map[string]int{}}
	c.require(cut, stall, refusal, ignoredRange, shiftedRange, silence, pageInstead, noContent, change, rewrite, repointing)
	c.require(sizeTooSmall, sizeTooLarge, sizeZero, sizeAbsent)
	c.require(cancellation, frozenFolder, localEdit, deletedPart, brokenUpload, brokenPart, tornUpload)
	c.require(string(fetch.Saved), string(fetch.Resumed), string(fetch.Unchanged))
	if hasProcesses {
		c.require(realKill, rivalProcess)
	}
	return c
}

func (c *eventCounter) require(events ...string) {
	for _, event := range events {
		c.add(event, 0)
	}
}

// note does nothing on a nil eventCounter.
func (c *eventCounter) note(event string) {
	if c != nil {
		c.add(event, 1)
	}
}

func (c *eventCounter) count(event string) int { return c.add(event, 0) }

func (c *eventCounter) add(event string, n int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counts[event] += n
	return c.counts[event]
}

func (c *eventCounter) checkNothingIsMissing(t *testing.T) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for event, count := range c.counts {
		if count == 0 {
			t.Errorf("no trial saw this: %s", event)
		}
	}
}

func (c *eventCounter) String() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var counts []string
	for _, event := range slices.Sorted(maps.Keys(c.counts)) {
		counts = append(counts, fmt.Sprint(event, ": ", c.counts[event]))
	}
	return strings.Join(counts, ", ")
}
