package run

import (
	"bytes"
	"context"
	"encoding/binary"
	"iter"
	"time"

	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/format/filesize"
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
	sums := make([]string, len(job.Checksums))
	for i, sum := range job.Checksums {
		sums[i] = sum.String()
	}
	h.write([]string{job.URL, job.Dir, job.Name, job.From, job.Size.String()})
	h.write(job.Fallbacks)
	h.write(sums)
	if job.Err != nil {
		h.errs[h.count] = job.Err
	}
	if job.Scope != nil {
		h.scopes[h.count] = job.Scope
	}
	h.count++
}

func (h *heldJobs) write(fields []string) {
	h.text.Write(binary.AppendUvarint(h.text.AvailableBuffer(), uint64(len(fields))))
	for _, field := range fields {
		h.text.Write(binary.AppendUvarint(h.text.AvailableBuffer(), uint64(len(field))))
		h.text.WriteString(field)
	}
}

// read returns the fields of the next write.
func (h *heldJobs) read() (fields []string) {
	count, _ := binary.ReadUvarint(&h.text) // write wrote it
	for range count {
		length, _ := binary.ReadUvarint(&h.text) // as above
		fields = append(fields, string(h.text.Next(int(length))))
	}
	return fields
}

// all can be ranged over once.
func (h *heldJobs) all(yield func(Job) bool) {
	for i := range h.count {
		fields := h.read()
		job := Job{URL: fields[0], Dir: fields[1], Name: fields[2], From: fields[3], Fallbacks: h.read(), Err: h.errs[i], Scope: h.scopes[i]}
		if size := fields[4]; size != "" {
			job.Size, _ = filesize.Parse(size) // add wrote it
		}
		for _, text := range h.read() {
			sum, _ := checksum.Parse(text) // as above
			job.Checksums = append(job.Checksums, sum)
		}
		if !yield(job) {
			return
		}
	}
}
