package cli

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"slices"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/archive"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/localpath"
)

func (s *session) unpacker() archive.Unpacker {
	f := s.flags
	u := archive.Unpacker{
		Client: s.client, StripComponents: f.strip, OutsideLinks: f.outsideLinks,
		MaxSize: f.maxSize, Logger: slog.New(logHandler{s.app}),
	}
	if f.untrusted {
		u.MaxSize = cmp.Or(f.maxSize, fetch.Untrusted().MaxSize)
	}
	return u
}

// unpackAll takes the archives one by one, since a later one may share folders with an earlier.
func (s *session) unpackAll(ctx context.Context, r *report) {
	r.countResults()
	s.oneByOne(ctx, r, func(job fetch.Job, options []fetch.Option) (result fetch.Result) {
		f := s.flags
		dir := job.Dir
		if !localpath.IsRooted(dir) {
			dir = filepath.Join(cmp.Or(f.dir, "."), dir)
		}
		path := dir + string(filepath.Separator)
		if f.output != "" {
			path = f.outputPath()
		}
		switch {
		case f.dryRun:
			u, _ := s.parse(job.URL) // it has been parsed before
			result = fetch.Result{URL: u.Redacted(), Path: path, Status: fetch.Saved, Size: -1}
		case f.extract:
			result, _ = s.unpacker().Extract(ctx, job.URL, dir, options...)
		case len(f.members) == 1: // -o may name its file
			result, _ = s.unpacker().SaveMember(ctx, job.URL, f.members[0], path, options...)
		default:
			result, _ = s.unpacker().SaveMembers(ctx, job.URL, f.members, path, options...)
		}
		return result
	})
}

// oneByOne does the jobs one after another.
func (s *session) oneByOne(ctx context.Context, r *report, do func(job fetch.Job, options []fetch.Option) fetch.Result) {
	if s.flags.locked && !s.arePinned(ctx, r) {
		return
	}
	var index int
	for job := range s.jobs.all {
		options := slices.Concat(s.options, job.Options())
		if job.From != "" {
			job.Err = usage("a server's list can only be downloaded; save it, look at it, and give the file to -i")
		}
		result := fetch.Result{Status: fetch.Failed, Size: -1, Err: job.Err}
		if job.Err == nil {
			result = do(job, options)
		}
		result.Index = index
		r.add(result)
		if ctx.Err() != nil && result.Err != nil {
			return
		}
		index++
	}
}

// arePinned reports what --locked refuses, by a dry run that looks at no file.
func (s *session) arePinned(ctx context.Context, r *report) (ok bool) {
	ok = true
	options := append(slices.Clip(s.options), fetch.WithDryRun(), fetch.WithIfExists(fetch.Rename), fetch.WithProgress(nil))
	for result := range s.client.DownloadAll(ctx, s.jobs.all, options...) {
		if result.Err != nil && !errors.Is(result.Err, fault.GoOnline) {
			ok = false
			r.add(result)
		}
	}
	return ok
}
