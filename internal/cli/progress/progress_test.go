package progress

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mattn/go-runewidth"

	"github.com/fetch/fetch"
)

// frames keeps the last rows.
type frames struct {
	lines
	rows []row
}

func (f *frames) show(rows []row, _ time.Duration) { f.rows = rows }

func rowsOf(t *testing.T, batch bool, work func(*Tracker)) []row {
	t.Helper()
	var last frames
	synctest.Test(t, func(*testing.T) {
		tracker := Start(&last, batch)
		work(tracker)
		tracker.Close()
	})
	return last.rows
}

// feed sends each file 1 MiB a second, in a call with those totals.
func feed(tracker *Tracker, totals fetch.Progress, seconds, size int64, paths ...string) {
	for tenth := range 10*seconds + 1 {
		for _, path := range paths {
			p := totals
			p.Path, p.Done, p.Size = path, tenth<<20/10, size<<20
			p.BytesDone += p.Done * int64(len(paths))
			tracker.Update(p)
		}
		time.Sleep(time.Second / 10)
	}
}

func TestTheTotalGoesByBytesIfThoseAreKnown(t *testing.T) {
	rows := rowsOf(t, true, func(tracker *Tracker) {
		feed(tracker, fetch.Progress{Files: 1000, BytesDone: 40 << 20, Bytes: 100 << 20}, 10, 20, "a")
	})
	var rate string
	var seconds int
	_, err := fmt.Sscanf(rows[0].captions[0], "0/1000 files 50 MiB/100 MiB %s %s %ds left", &rate, &rate, &seconds)
	if err != nil || rows[0].fraction < 0.49 || rows[0].fraction > 0.5 || seconds < 48 || seconds > 54 {
		t.Errorf("the total is %+v (%v)", rows[0], err)
	}
}

func TestALastReportRemovesTheRowAndAddsNoSpeed(t *testing.T) {
	rows := rowsOf(t, true, func(tracker *Tracker) {
		tracker.Update(fetch.Progress{Path: "a", Size: 5, Files: -1, Bytes: -1})
		tracker.Update(fetch.Progress{Path: "a", Done: 5, Size: 5, FilesDone: 1, Files: -1, BytesDone: 5, Bytes: -1})
		tracker.Update(fetch.Progress{Path: "a", Done: 5, Size: 5, FilesDone: 1, Files: 1, BytesDone: 5, Bytes: 5})
		time.Sleep(time.Second)
	})
	if len(rows) != 1 || strings.TrimSpace(rows[0].captions[0]) != "1/1 files  5 B/5 B  0 B/s" {
		t.Errorf("got %+v", rows)
	}
}

func TestCallsAboutOneFileEachAreCountedByTheirResults(t *testing.T) {
	rows := rowsOf(t, true, func(tracker *Tracker) {
		tracker.CountResults()
		for _, path := range []string{"a", "b"} {
			feed(tracker, fetch.Progress{Files: 1, Bytes: 1 << 20}, 1, 1, path)
			tracker.Finish(fetch.Result{})
		}
		time.Sleep(time.Second)
	})
	if len(rows) != 1 || !strings.HasPrefix(rows[0].captions[0], "2 files  2.0 MiB  ") {
		t.Errorf("got %+v", rows)
	}
}

func TestTheTotalHasFilesBytesSpeedAndTimeLeft(t *testing.T) {
	rows := rowsOf(t, true, func(tracker *Tracker) {
		feed(tracker, fetch.Progress{Files: 10, Bytes: -1}, 6, 20, "a", "b")
	})
	var files, planned, seconds int
	var bytes, rate float64
	_, err := fmt.Sscanf(rows[0].captions[0], "%d/%d files %f MiB %f MiB/s 1m%ds left", &files, &planned, &bytes, &rate, &seconds)
	// 188 of 200 MiB are left, at 2 MiB/s.
	if err != nil || planned != 10 || bytes != 12 || rate < 1.9 || rate > 2.1 || seconds < 30 || seconds > 39 {
		t.Errorf("the total is %q (%v)", rows[0].captions[0], err)
	}
}

func TestRowsFitAndStayDistinctAtAnyWidth(t *testing.T) {
	for _, pattern := range []string{
		"a-very-long-name-of-a-language-model-0000%d-of-00030.consolidated.safetensors", "%d-and-then-a-long-tail-that-all-the-files-share.bin",
		"a-long-head-that-all-the-files-share-%d.bin", "dataset/with/folders/year=202%d/a-long-folder-name/part.parquet", "日本語の長い名前がここにあります%d日本語の長い名前がここに.zip",
	} {
		rows := rowsOf(t, true, func(tracker *Tracker) {
			feed(tracker, fetch.Progress{Files: 1000, Bytes: -1}, 1, 100, fmt.Sprintf(pattern, 1), fmt.Sprintf(pattern, 2), fmt.Sprintf(pattern, 3))
		})
		for width := range 200 {
			seen := map[string]bool{}
			for i := range rows {
				line := layOut(rows, i, width)
				if runewidth.StringWidth(line) > width || seen[line] && width >= 14 {
					t.Fatalf("in %d columns: %q", width, line)
				}
				seen[line] = true
			}
		}
		if line := layOut(rows, 0, 50); !strings.Contains(line, "MiB/s") || !strings.Contains(line, "left") {
			t.Errorf("the total is %q", line)
		}
	}
}

func TestAWaitHasARow(t *testing.T) {
	rows := rowsOf(t, false, func(*Tracker) { time.Sleep(2500 * time.Millisecond) })
	if len(rows) != 1 || layOut(rows, 0, 80) != "waiting 2s so far" {
		t.Errorf("got %v", rows)
	}
}

func TestALogGetsALineNowAndThen(t *testing.T) {
	for seconds, want := range map[int64]int{4: 0, 6: 1, 100: 5} {
		synctest.Test(t, func(t *testing.T) {
			var log strings.Builder
			tracker := Start(Lines(&log), false)
			feed(tracker, fetch.Progress{Files: 1}, seconds, 1000, "dir/a\x1b.iso")
			tracker.Close()
			if got := log.String(); strings.Count(got, `a\x1b.iso: `) != want || strings.Count(got, " left\n") != want {
				t.Errorf("in %d seconds:\n%s", seconds, got)
			}
		})
	}
}
