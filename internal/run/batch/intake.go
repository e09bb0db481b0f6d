package batch

import (
	"bytes"
	"context"
	"encoding/binary"
	"iter"
	"time"

	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/format/filesize"
	"github.com/fetch/fetch/internal/remote"
)

// idleTimeout is how long a batch that has ended waits for its source of jobs
// to notice, so that only an idle one outlives the call.
const idleTimeout = 100 * time.Millisecond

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
	case <-time.After(idleTimeout):
	}
	return exhausted
}

// pullReady is pull for jobs that are all at hand, and so need no goroutine to wait for them.
func pullReady(ctx context.Context, jobs iter.Seq[Job], take func(Job)) (exhausted bool) {
	for job := range jobs {
		if ctx.Err() != nil {
			return false
		}
		take(job)
	}
	return true
}

// jobBuffer keeps jobs for a second pass, in little more memory than their text.
type jobBuffer struct {
	text  bytes.Buffer
	count int
	errs  map[int]error
	own   map[int]*remote.Handle
}

func (b *jobBuffer) add(job Job) {
	sums := make([]string, len(job.Checksums))
	for i, sum := range job.Checksums {
		sums[i] = sum.String()
	}
	b.write([]string{job.URL, job.Dir, job.Name, job.From, job.Size.String()})
	b.write(job.Mirrors)
	b.write(sums)
	if job.Err != nil {
		b.errs[b.count] = job.Err
	}
	if job.Own != nil {
		b.own[b.count] = job.Own
	}
	b.count++
}

func (b *jobBuffer) write(fields []string) {
	b.text.Write(binary.AppendUvarint(b.text.AvailableBuffer(), uint64(len(fields))))
	for _, field := range fields {
		b.text.Write(binary.AppendUvarint(b.text.AvailableBuffer(), uint64(len(field))))
		b.text.WriteString(field)
	}
}

// read returns the fields of the next write.
func (b *jobBuffer) read() (fields []string) {
	count, _ := binary.ReadUvarint(&b.text) // write wrote it
	for range count {
		length, _ := binary.ReadUvarint(&b.text) // as above
		fields = append(fields, string(b.text.Next(int(length))))
	}
	return fields
}

// all can be ranged over once.
func (b *jobBuffer) all(yield func(Job) bool) {
	for i := range b.count {
		fields := b.read()
		job := Job{URL: fields[0], Dir: fields[1], Name: fields[2], From: fields[3], Mirrors: b.read(), Err: b.errs[i], Own: b.own[i]}
		if size := fields[4]; size != "" {
			job.Size, _ = filesize.Parse(size) // add wrote it
		}
		for _, text := range b.read() {
			sum, _ := checksum.Parse(text) // as above
			job.Checksums = append(job.Checksums, sum)
		}
		if !yield(job) {
			return
		}
	}
}
