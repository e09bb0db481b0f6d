package batch

import (
	"bytes"
	"context"
	"encoding/binary"
	"iter"
	"strconv"
	"time"

	"github.com/fetch/fetch/internal/format/checksum"
)

// idlePatience is how long a batch that has ended waits for its source of jobs
// to notice, so that only an idle one outlives the call.
const idlePatience = 100 * time.Millisecond

// pull gives each job to take until ctx ends, even if their source is idle then.
// It reports whether there were no more.
func pull(ctx context.Context, jobs iter.Seq[Job], take func(Job)) (exhausted bool) {
	next, ended := make(chan Job), make(chan bool, 1)
	go func() {
		defer close(ended)
		for job := range jobs {
			select {
			case next <- job:
			case <-ctx.Done():
				return
			}
		}
		ended <- true
	}()
	for ctx.Err() == nil {
		select {
		case job := <-next:
			take(job)
		case exhausted = <-ended:
			return exhausted
		case <-ctx.Done():
		}
	}
	select {
	case exhausted = <-ended:
	case <-time.After(idlePatience):
	}
	return exhausted
}

// heldJobs keeps jobs to be gone through again, in little more memory than their text.
type heldJobs struct {
	text   bytes.Buffer
	count  int
	errs   map[int]error
	scopes map[int]*Scope
}

func (h *heldJobs) add(job Job) {
	for _, field := range []string{job.URL, job.Dir, job.Name, job.From, job.Fallbacks, strconv.FormatInt(job.Size, 10), job.Checksum.String()} {
		h.text.Write(binary.AppendUvarint(h.text.AvailableBuffer(), uint64(len(field))))
		h.text.WriteString(field)
	}
	if job.Err != nil {
		h.errs[h.count] = job.Err
	}
	if job.Scope != nil {
		h.scopes[h.count] = job.Scope
	}
	h.count++
}

// all can be ranged over once.
func (h *heldJobs) all(yield func(Job) bool) {
	field := func() string {
		length, _ := binary.ReadUvarint(&h.text) // add wrote it
		return string(h.text.Next(int(length)))
	}
	for i := range h.count {
		job := Job{URL: field(), Dir: field(), Name: field(), From: field(), Fallbacks: field(), Err: h.errs[i], Scope: h.scopes[i]}
		job.Size, _ = strconv.ParseInt(field(), 10, 64) // as above
		if sum := field(); sum != "" {
			job.Checksum, _ = checksum.Parse(sum) // as above
		}
		if !yield(job) {
			return
		}
	}
}
