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
	"github.com/fetch/fetch/signature"
)

// checks holds what the files are verified by: the values of --checksum, --sums, --signer and --signature.
type checks struct {
	session *session
	flags   *flags
	// signers is nil without --signer, and sums are the files of --sums.
	signers *signature.Keys
	sums    []*fetch.Sums
}

// load reads the checksums, keys and signatures, and returns the options that verify by them.
func (c *checks) load(ctx context.Context) (options []fetch.Option, err error) {
	f := c.flags
	for _, text := range f.checksums {
		sum, err := fetch.ParseChecksum(text)
		if err != nil {
			return nil, err
		}
		options = append(options, fetch.WithChecksum(sum))
	}
	if c.signers, err = c.readSigners(); err != nil {
		return nil, err
	}
	if c.signers != nil && len(f.sums) == 0 {
		signed, err := c.signatureOption(ctx)
		return append(options, signed), err
	}
	listed, err := c.sumsOptions(ctx)
	return append(options, listed...), err
}

// sumsOptions reads the checksum files.
func (c *checks) sumsOptions(ctx context.Context) (options []fetch.Option, err error) {
	for i, file := range c.flags.sums {
		sums, err := c.readSums(ctx, i)
		if err != nil {
			return nil, err
		}
		if name, known := c.fileCoveredBy(file); known {
			sums = sums.For(name)
		}
		c.sums, options = append(c.sums, sums), append(options, fetch.WithSums(sums))
	}
	return options, nil
}

func (c *checks) readSums(ctx context.Context, i int) (*fetch.Sums, error) {
	if c.signers != nil {
		return c.readSignedSums(ctx, i)
	}
	name := c.flags.sums[i]
	u, err := c.session.remoteFile(name)
	switch {
	case err != nil:
		return nil, err
	case u == nil:
		return readInput(ctx, name, fetch.ReadSums)
	}
	return c.session.client.FetchSums(ctx, u.String(), append(slices.Clip(c.session.accessToSums(u)), c.session.batch)...)
}

// fileCoveredBy returns the name of the download that a checksum file with one entry applies to. With a single download, it is that one,
// unless another checksum file may be meant for it. Otherwise it is the file that the checksum file is named after.
func (c *checks) fileCoveredBy(file string) (name string, known bool) {
	subject, alone := c.namedAfter(file), len(c.flags.sums) == 1
	path := c.onlyDownload()
	if path == nil {
		return subject, subject != "" && (!alone || c.session.jobs.isNone())
	}
	name = path[len(path)-1]
	hasOtherTarget := slices.ContainsFunc(c.flags.sums, func(other string) bool { return c.namedAfter(other) != subject })
	isMeantForIt := subject != "" && (subject == name || !hasOtherTarget)
	return name, alone || isMeantForIt
}

// onlyDownload returns the path segments of the one file that the user asked for, or nil. An entry of a
// remote list does not count: it is untrusted, and a checksum permits replacing a file.
func (c *checks) onlyDownload() (path []string) {
	if c.flags.expands() {
		return nil
	}
	for job := range c.session.jobs.all {
		if isLocalFile := job.URL == "" && job.Name != ""; isLocalFile && path == nil {
			path = []string{filepath.Base(job.Name)}
			continue
		}
		u, err := c.session.parse(job.URL)
		if path != nil || err != nil || job.From != "" {
			return nil
		}
		path = filename.Segments(u)
	}
	return path
}

// namedAfter returns "a.iso" for a checksum file such as a.iso.sha256, or "".
func (c *checks) namedAfter(sums string) string {
	name := filepath.Base(sums)
	if u, _ := c.session.remoteFile(sums); u != nil {
		path := filename.Segments(u)
		name = path[len(path)-1]
	}
	match := regexp.MustCompile(`(?i)^(.+)\.(md5|sha[\d_-]*|b2|blake2[bs]?)(sum)?(\.txt|\.asc)?$`).FindStringSubmatch(name)
	if match == nil {
		return ""
	}
	return match[1]
}

// filesInSums yields a job for each file that the checksum files list, and a failed job for each unusable
// line. A name is yielded once, since every checksum file that has it applies to that job.
func (c *checks) filesInSums(yield func(fetch.Job) bool) {
	seen := map[string]bool{}
	for i, sums := range c.sums {
		isPadded := allPadded(sums)
		for job := range sums.Jobs() {
			if isPadded {
				job.Name = c.nameOnDisk(job.Name)
			}
			if job.Err != nil {
				job.Err = fmt.Errorf("%s: %w", c.redactedSumsName(i), job.Err)
			}
			if !seen[job.Name] && !yield(job) {
				return
			}
			if job.Name != "" && i < len(c.sums)-1 {
				seen[job.Name] = true
			}
		}
	}
}

func (c *checks) redactedSumsName(i int) string {
	if u, _ := c.session.remoteFile(c.flags.sums[i]); u != nil {
		return u.Redacted()
	}
	return c.flags.sums[i]
}

// allPadded reports whether every name has spaces around it, or a leading star.
// Those are then more likely formatting than part of the names.
func allPadded(sums *fetch.Sums) bool {
	for job := range sums.Jobs() {
		if job.Name != "" && unpadded(job.Name) == job.Name {
			return false
		}
	}
	return true
}

func unpadded(name string) string { return strings.TrimPrefix(textfile.Trim(name), "*") }

// nameOnDisk returns name without its padding, unless a file has the padded name.
func (c *checks) nameOnDisk(name string) string {
	if _, err := os.Lstat(filepath.Join(c.flags.dir, name)); err == nil || unpadded(name) == "" {
		return name
	}
	return unpadded(name)
}
