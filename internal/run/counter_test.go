package run_test

import (
	"io/fs"
	"testing"

	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/run"
	"github.com/fetch/fetch/internal/transfer"
)

func TestBytesDoneNeverFallNorExceedTheTotal(t *testing.T) {
	var last options.Progress
	h := remote.Handle{Options: &options.Options{Progress: func(p options.Progress) { last = p }}}
	counter := run.NewCounter(h.Options)
	file, other := counter.Add(h, 10), counter.Add(h, 100)
	counter.Complete()
	report := file.Watch(h).Options.Progress
	for _, step := range []struct {
		name             string
		do               func()
		bytesDone, bytes int64
	}{
		{"half", func() { report(options.Progress{Done: 5, Size: 10}) }, 5, 110},
		{"started again, and larger", func() { report(options.Progress{Done: 0, Size: 20}) }, 5, 120},
		{"past any size", func() { report(options.Progress{Done: 30, Size: -1}) }, 30, 130},
		{"failed", func() { file.End(transfer.Result{Size: -1, Err: fs.ErrClosed}) }, 30, 130},
		{"a report after the end", func() { report(options.Progress{Done: 40, Size: -1}) }, 30, 130},
		{"the other failed unread", func() { other.End(transfer.Result{Err: fs.ErrNotExist}) }, 130, 130},
	} {
		if step.do(); last.BytesDone != step.bytesDone || last.Bytes != step.bytes {
			t.Errorf("%s: got %+v", step.name, last)
		}
	}
	if last.FilesDone != 2 || last.Done != 0 || last.Size != -1 {
		t.Errorf("the final report is %+v", last)
	}
}

func TestCountingWithoutReportsAllocatesNothing(t *testing.T) {
	h := remote.Handle{Options: new(options.Options)}
	for _, counter := range []*run.Counter{run.NewCounter(h.Options), new(run.Counter)} {
		var file run.CountedFile
		allocations := testing.AllocsPerRun(10, func() {
			file = counter.Add(h, 1)
			file.Watch(h)
			file.End(transfer.Result{})
		})
		if allocations > 0 {
			t.Errorf("a file takes %v allocations", allocations)
		}
	}
}
