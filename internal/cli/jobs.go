package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path/filepath"
	"runtime"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filekind"
	"github.com/fetch/fetch/internal/base/sharedfile"
	"github.com/fetch/fetch/internal/base/spool"
)

// jobs yields a job for each argument, and then for each entry of the lists. It can be read more than once, and holds no list in memory.
type jobs struct {
	session *session
	lists   []list
}

// list is an open file of -i.
type list struct {
	name string
	// from is the URL of a list that a server supplied.
	from string
	file interface {
		io.ReaderAt
		io.Closer
	}
}

func (s *session) readJobs(ctx context.Context) (*jobs, error) {
	j := &jobs{session: s}
	for _, name := range s.flags.inputs {
		l, err := s.openList(ctx, name)
		if err != nil {
			j.close()
			return nil, err
		}
		j.lists = append(j.lists, l)
	}
	if hasOnlyLists := len(s.targets) == 0 && len(j.lists) > 0; hasOnlyLists && j.countUpTo(1) == 0 {
		s.screen.warn("the list has no URLs")
	}
	return j, nil
}

func (s *session) openList(ctx context.Context, name string) (l list, err error) {
	u, err := s.remoteFile(name)
	switch {
	case err != nil:
		return l, err
	case u != nil:
		r, err := s.client.Open(ctx, u.String(), append(s.accessToList(u), fetch.WithCompression())...)
		if err != nil {
			return l, err
		}
		defer r.Close()
		l, err = spoolList(u.Redacted(), r)
		if u.Host() != "" {
			l.from = u.String()
		}
		return l, err
	case name == "-":
		return spoolList("stdin", stdin(ctx, 0))
	}
	file, err := sharedfile.Open(name)
	if err != nil {
		return l, fault.Local(err)
	}
	// The run may replace its own list, as --failed does, and Windows replaces no file that is open.
	mayStayOpen := runtime.GOOS != "windows"
	if info, err := file.Stat(); err == nil && filekind.IsFile(info) && mayStayOpen {
		return list{name: name, file: file}, nil
	}
	defer file.Close()
	return spoolList(name, file)
}

// maxSpool limits the size of such a list. Ten million URLs take far less.
const maxSpool = 4 << 30

// spoolList copies a list that can be read only once, or cannot stay open, to a temporary file.
func spoolList(name string, r io.Reader) (list, error) {
	file, err := spool.New()
	if err != nil {
		return list{}, err
	}
	l := list{name: name, file: file}
	n, err := io.Copy(file, io.LimitReader(r, maxSpool+1))
	if _, local := errors.AsType[*fs.PathError](err); local {
		err = fault.Local(err)
	} else if n > maxSpool {
		err = fault.New(fetch.ErrTooLarge, "%s is over the limit of 4 GiB for a list", name)
	}
	if err != nil {
		l.file.Close()
	}
	return l, err
}

func (j *jobs) all(yield func(fetch.Job) bool) {
	for _, path := range j.session.localFiles {
		if !yield(jobForFile(path)) {
			return
		}
	}
	for _, t := range j.session.targets {
		job := fetch.Job{Err: t.err}
		if fallbacks := j.session.fallbacks; len(fallbacks) > 0 {
			job = job.With(fetch.WithFallback(fallbacks...))
		}
		if t.err == nil {
			job.URL = t.String()
		}
		if !yield(job) {
			return
		}
	}
	for _, l := range j.lists {
		for job := range j.session.client.ReadManifest(io.NewSectionReader(l.file, 0, math.MaxInt64), j.session.base, j.session.flags.columns) {
			job.From = cmp.Or(l.from, job.From)
			if job.Err != nil {
				job.Err = fmt.Errorf("%s: %w", l.name, job.Err)
			}
			if !yield(job) {
				return
			}
		}
	}
}

// jobForFile returns the job that verifies a local file. Its name keeps the folders where it can, since a checksum file may list them.
func jobForFile(path string) fetch.Job {
	if filepath.IsLocal(path) {
		return fetch.Job{Name: path}
	}
	return fetch.Job{Dir: filepath.Dir(path), Name: filepath.Base(path)}
}

func (j *jobs) isNone() bool {
	return len(j.session.localFiles)+len(j.session.targets)+len(j.lists) == 0
}

// countUpTo returns the number of jobs, but reads no more than limit.
func (j *jobs) countUpTo(limit int) (count int) {
	for range j.all {
		if count++; count == limit {
			break
		}
	}
	return count
}

func (j *jobs) close() {
	for _, l := range j.lists {
		l.file.Close()
	}
}
