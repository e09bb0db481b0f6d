package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/base/filename"
	"github.com/fetch/fetch/internal/format/textfile"
)

// sumsOptions reads the checksum files.
func (s *session) sumsOptions(ctx context.Context) (options []fetch.Option, err error) {
	for i, file := range s.flags.sums {
		sums, err := s.readSums(ctx, i)
		if err != nil {
			return nil, err
		}
		if name, known := s.madeFor(file); known {
			sums = sums.For(name)
		}
		s.sums, options = append(s.sums, sums), append(options, fetch.WithSums(sums))
	}
	return options, nil
}

func (s *session) readSums(ctx context.Context, i int) (*fetch.Sums, error) {
	if s.signers != nil {
		return s.readSignedSums(ctx, i)
	}
	name := s.flags.sums[i]
	u, err := s.remoteFile(name)
	switch {
	case err != nil:
		return nil, err
	case u == nil:
		return readInput(ctx, name, fetch.ReadSums)
	}
	return s.client.FetchSums(ctx, u.String(), append(slices.Clip(s.accessToSums(u)), s.batch)...)
}

// madeFor returns the download that a checksum file with one entry stands for.
// That is the only download, unless the other checksum files could be for it
// instead, or else the file that it is named after.
func (s *session) madeFor(file string) (name string, known bool) {
	subject, alone := s.subjectOf(file), len(s.flags.sums) == 1
	path := s.onlyDownload()
	if path == nil {
		return subject, subject != "" && (!alone || s.jobs.isNone())
	}
	name = path[len(path)-1]
	hasRival := slices.ContainsFunc(s.flags.sums, func(other string) bool { return s.subjectOf(other) != subject })
	return name, alone || subject != "" && (subject == name || !hasRival)
}

// onlyDownload returns the path of the one file that the user asked for, or nil.
// A server's list has no say, since a checksum permits replacing a file.
func (s *session) onlyDownload() (path []string) {
	if s.flags.expands() {
		return nil
	}
	for job := range s.jobs.all {
		if path == nil && job.URL == "" && job.Name != "" { // a file to verify
			path = []string{filepath.Base(job.Name)}
			continue
		}
		u, err := s.parse(job.URL)
		if path != nil || err != nil || job.From != "" {
			return nil
		}
		path = filename.Segments(u)
	}
	return path
}

// subjectOf returns "a.iso" for a checksum file such as a.iso.sha256, or nothing.
func (s *session) subjectOf(sums string) string {
	name := filepath.Base(sums)
	if u, _ := s.remoteFile(sums); u != nil {
		path := filename.Segments(u)
		name = path[len(path)-1]
	}
	match := regexp.MustCompile(`(?i)^(.+)\.(md5|sha[\d_-]*|b2|blake2[bs]?)(sum)?(\.txt|\.asc)?$`).FindStringSubmatch(name)
	if match == nil {
		return ""
	}
	return match[1]
}

// filesInSums yields each name once, since every checksum file that has it applies,
// and a failure for each line that cannot be used.
func (s *session) filesInSums(yield func(fetch.Job) bool) {
	seen := map[string]bool{}
	for i, sums := range s.sums {
		isPadded := allPadded(sums)
		for job := range sums.Jobs() {
			if isPadded {
				job.Name = s.nameOnDisk(job.Name)
			}
			if job.Err != nil {
				job.Err = fmt.Errorf("%s: %w", s.shownSums(i), job.Err)
			}
			if !seen[job.Name] && !yield(job) {
				return
			}
			if job.Name != "" && i < len(s.sums)-1 {
				seen[job.Name] = true
			}
		}
	}
}

func (s *session) shownSums(i int) string {
	if u, _ := s.remoteFile(s.flags.sums[i]); u != nil {
		return u.Redacted()
	}
	return s.flags.sums[i]
}

// allPadded reports that every name has spaces around it, or a star. Those are
// then more likely the layout's or an editor's than the names' own.
func allPadded(sums *fetch.Sums) bool {
	for job := range sums.Jobs() {
		if job.Name != "" && unpadded(job.Name) == job.Name {
			return false
		}
	}
	return true
}

func unpadded(name string) string { return strings.TrimPrefix(textfile.Trim(name), "*") }

// nameOnDisk keeps a name's padding if a file has it.
func (s *session) nameOnDisk(name string) string {
	if _, err := os.Lstat(filepath.Join(s.flags.dir, name)); err == nil || unpadded(name) == "" {
		return name
	}
	return unpadded(name)
}
