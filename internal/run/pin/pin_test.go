package pin_test

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/run/batch"
	"github.com/fetch/fetch/internal/run/pin"
	"github.com/fetch/fetch/internal/testkit/remotetest"
	"github.com/fetch/fetch/internal/testkit/scripted"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/transfer"
)

func sumOf(text string) checksum.Sum {
	sum, _ := checksum.Parse(fmt.Sprintf("%x", sha256.Sum256([]byte(text))))
	return sum
}

// statuses returns a word for each job's result, in the jobs' order.
func statuses(results iter.Seq[transfer.Result]) string {
	var words []string
	for _, result := range slices.SortedFunc(results, func(a, b transfer.Result) int { return a.Index - b.Index }) {
		if isFinding := result.Status == transfer.Missing || result.Status == transfer.Differs; result.Err != nil && !isFinding {
			result.Status = "failed"
		}
		words = append(words, string(result.Status))
	}
	return strings.Join(words, " ")
}

func TestALockChangesOnlyWhenAllSucceeds(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	serving := func(text string) scripted.Reply { return scripted.File{Content: []byte(text)}.Serve }
	job, renew := batch.Job{URL: "ftp://host/a"}, options.Options{Lock: options.Lock{Renew: true}}
	dryRenew := renew
	dryRenew.DryRun = true
	for _, step := range []struct {
		name         string
		reply        scripted.Reply
		options      options.Options
		jobs         []batch.Job
		want, pinned string
	}{
		{"a new pin", serving("1"), options.Options{}, []batch.Job{job}, "saved", "1"},
		{"kept without asking", scripted.Fail(fs.ErrPermission), options.Options{}, []batch.Job{job}, "unchanged", "1"},
		{"another checksum", serving("2"), options.Options{}, []batch.Job{{URL: job.URL, Checksums: []checksum.Sum{sumOf("2")}}}, "failed", "1"},
		{"a dry run", serving("2"), dryRenew, []batch.Job{job}, "differs", "1"},
		{"beside a failure", serving("2"), renew, []batch.Job{job, {URL: "no URL"}}, "differs failed", "1"},
		{"renewed", serving("2"), renew, []batch.Job{job}, "differs", "2"},
	} {
		h := remotetest.Handle(scripted.New(step.reply), step.options)
		got := statuses(pin.Lock(t.Context(), h, "lock", slices.Values(step.jobs)))
		lock, _ := os.ReadFile("lock")
		if got != step.want || !strings.Contains(string(lock), sumOf(step.pinned).String()) {
			t.Errorf("%s: got %s, and the lock %s", step.name, got, lock)
		}
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("a lock saved %v", entries)
	}
}

func TestVerifyAsksNoServer(t *testing.T) {
	dir := testfile.Tree{"right": "1", "wrong": "2", "folder/f": "1", "unpinned": "1"}.Write(t, t.TempDir())
	var jobs []batch.Job
	for _, name := range []string{"right", "wrong", "folder", "missing"} {
		jobs = append(jobs, batch.Job{Name: name, Checksums: []checksum.Sum{sumOf("1")}})
	}
	jobs = append(jobs, batch.Job{URL: "ftp://host/unpinned"})
	handler := scripted.New(scripted.Fail(fs.ErrPermission))
	got := statuses(pin.Verify(t.Context(), remotetest.Handle(handler, options.Options{Save: options.Save{Dir: dir}}), slices.Values(jobs)))
	if got != "unchanged differs differs missing failed" || len(handler.Requests()) > 0 {
		t.Errorf("got %s, after %d requests", got, len(handler.Requests()))
	}
}
