package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/printable"
	"github.com/fetch/fetch/internal/cli/progress"
)

// report shows the results of transfers: a line for one, or a summary for a batch.
type report struct {
	flags   *flags
	screen  *screen
	outcome *outcome
	log     *resultLog

	batch bool
	// silent shows only failures.
	silent bool
	// hidesUnchanged leaves out unchanged and skipped files. isCheck prints the results to stdout. isLock says "pinned" for "saved".
	hidesUnchanged, isCheck, isLock bool
	progress                        *progress.Tracker
	// sharesTerminal says that stdout is a terminal, and so taken to be the one with the bars.
	sharesTerminal bool

	began   time.Time
	tallies map[fetch.Status]tally
	bytes   int64
	cached  int
	// lastTarget is where a move has last put a file.
	lastTarget string
}

// newReport returns a report, and starts showing the progress of the session's transfers.
func (s *session) newReport(batch bool) *report {
	f := s.flags
	isTerminal := term.IsTerminal(int(os.Stdout.Fd()))
	printsResults := (f.json || f.dryRun) && isTerminal
	if batch {
		s.outcome.groups = map[string]*failureGroup{}
	}
	return &report{
		flags: f, screen: s.screen, outcome: s.outcome, log: s.log, sharesTerminal: isTerminal,
		batch: batch, progress: s.startProgress(batch, printsResults), began: time.Now(), tallies: map[fetch.Status]tally{},
	}
}

// startProgress starts the progress display, and adds its option to the session. It returns nil if no progress is shown.
func (s *session) startProgress(batch, sharesTerminal bool) *progress.Tracker {
	p := s.screen.startProgress(batch, sharesTerminal)
	if p != nil {
		s.options = append(s.options, fetch.WithProgress(p.Update))
	}
	return p
}

// countResults has the progress display count the results, where the library reports no totals for the whole command.
func (r *report) countResults() {
	if r.progress != nil {
		r.progress.CountResults()
	}
}

type resultJSON struct {
	Index  int          `json:"index"`
	URL    *string      `json:"url"`
	Path   *string      `json:"path"`
	Status fetch.Status `json:"status"`
	Bytes  int64        `json:"bytes"`
	Size   *int64       `json:"size"`
	Error  *string      `json:"error"`
	Code   int          `json:"code"`
	// These are left out where they do not apply.
	ServedBy string `json:"served_by,omitempty"`
	Checksum string `json:"checksum,omitempty"`
	DryRun   bool   `json:"dry_run,omitempty"`
}

// add counts, logs and prints one result.
func (r *report) add(result fetch.Result) {
	if r.progress != nil {
		r.progress.Finish(result)
	}
	r.outcome.fail(result.Index, result.Err)
	if r.log.isOpen() {
		r.log.append(r.describe(result))
	}
	if r.silent {
		return
	}
	if !errors.Is(result.Err, context.Canceled) {
		r.tallies[result.Status] = r.tallies[result.Status].with(result)
	}
	r.bytes += result.Bytes
	if result.ServedBy == fetch.FromCache {
		r.cached++
	}
	line := r.verb(result.Status) + " " + cmp.Or(result.Path, result.URL)
	if result.ServedBy != "" && !r.isLock {
		line += " from " + result.ServedBy
	}
	if !result.Checksum.IsZero() {
		line += " " + result.Checksum.String()
	}
	isUnchanged := result.Status == fetch.Unchanged || result.Status == fetch.Skipped
	isHidden := r.hidesUnchanged && isUnchanged && !r.flags.verbose
	isFromMirror := result.ServedBy != "" && result.ServedBy != fetch.FromCache
	switch {
	case r.flags.json:
		r.outcome.fail(result.Index, writeJSON(os.Stdout, r.describe(result)))
	case result.Err != nil, isHidden:
	case r.flags.dryRun, r.isCheck, result.Status == fetch.Differs:
		r.outcome.fail(result.Index, r.printResult(line))
	case r.flags.moves():
		r.noteMove(result, line)
	case result.Status == fetch.Resumed && result.Path == "" && !r.batch:
		r.screen.note(line + ": " + humanize.IBytes(uint64(result.Size)) + ", of which this run sent " + r.throughput())
	case result.Status == fetch.Resumed && result.Size >= 0 && !r.batch:
		r.screen.note(line + ": " + humanize.IBytes(uint64(result.Size)) + ", of which this run fetched " + r.throughput())
	case !r.batch && result.Bytes > 0:
		r.screen.note(line + ": " + r.throughput())
	case !r.batch, r.flags.verbose, isFromMirror, result.Status == fetch.Deleted:
		r.screen.note(line)
	}
}

// printResult prints a line on stdout. On a terminal it goes above the bars, whose next frame would erase it.
func (r *report) printResult(line string) error {
	line = printable.Line(line) + "\n"
	mayMixWithBars := r.progress != nil && r.sharesTerminal
	if mayMixWithBars && r.progress.PrintAbove(line) {
		return nil
	}
	_, err := fmt.Print(line)
	return fault.Local(err)
}

// setCheckExitCode sets the exit code for a check that found differences, unless something failed.
func (r *report) setCheckExitCode() {
	differences := r.tallies[fetch.Missing].files + r.tallies[fetch.Differs].files + r.tallies[fetch.Extra].files
	if differences > 0 && r.outcome.failed == 0 {
		r.outcome.code = exitIntegrity
	}
}

func (r *report) describe(result fetch.Result) resultJSON {
	j := resultJSON{Index: result.Index, URL: orNull(result.URL), Path: orNull(result.Path), Status: result.Status, Bytes: result.Bytes, Size: sizeOrNull(result.Size)}
	j.ServedBy, j.Checksum, j.DryRun = result.ServedBy, result.Checksum.String(), r.flags.dryRun
	if result.Err != nil {
		j.Error, j.Code = new(r.outcome.advisor.explain(result.Err).Error()), exitCode(result.Err)
	}
	return j
}

func (r *report) verb(status fetch.Status) string {
	switch {
	case r.isLock && status == fetch.Saved && r.flags.dryRun:
		return "would pin"
	case r.isLock && status == fetch.Saved:
		return "pinned"
	case r.isLock && status == fetch.Differs:
		return "changed"
	case status == fetch.Saved && r.flags.dryRun:
		return "would save"
	case status == fetch.Deleted && r.flags.dryRun:
		return "would delete"
	case status == fetch.Deleted && r.flags.moves():
		return "moved"
	case status == fetch.Saved && r.flags.extract && !r.batch:
		return "unpacked into"
	}
	return string(status)
}

func (r *report) throughput() string {
	elapsed := time.Since(r.began)
	size := humanize.IBytes(uint64(r.bytes))
	if elapsed < 50*time.Millisecond {
		return size
	}
	return fmt.Sprintf("%s in %.1fs (%s)", size, elapsed.Seconds(), progress.Rate(float64(r.bytes)/elapsed.Seconds()))
}

// close removes the progress bars, and prints the summary of a batch or a dry run.
func (r *report) close() {
	r.screen.close()
	r.outcome.printGroups()
	hasPlan := r.flags.dryRun && len(r.tallies) > 0 && r.tallies[fetch.Failed].files == 0
	if hasTotals := r.batch || hasPlan; hasTotals && !r.flags.json {
		r.screen.note(r.summary())
	}
}
