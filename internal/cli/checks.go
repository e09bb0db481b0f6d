package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/base/fault"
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

// readSigners reads the keys of --signer. It returns nil if there are none.
func (c *checks) readSigners() (*signature.Keys, error) {
	f := c.flags
	if len(f.signers) == 0 {
		return nil, nil
	}
	if len(f.signatures) > 0 && len(f.signatures) != max(len(f.sums), 1) {
		return nil, usage("give one --signature for each --sums, in their order, or one for the download")
	}
	keys := new(signature.Keys)
	for _, name := range f.signers {
		if isURL(name, c.session.app.registry) {
			return nil, usage("--signer takes a local file: a key is never looked up, so save it first")
		}
		_, err := readFile(expandHome(name), func(r io.Reader) (*signature.Keys, error) { return keys, keys.Add(r) })
		if err != nil {
			return nil, err
		}
	}
	return keys, nil
}

// signatureOption returns the option that verifies the download itself, and not a checksum file, by a signature.
func (c *checks) signatureOption(ctx context.Context) (fetch.Option, error) {
	isOneFile := func() bool { return c.session.jobs.countUpTo(2) == 1 && !c.flags.expands() }
	if len(c.flags.signatures) > 0 && !isOneFile() {
		return nil, usage("without --sums, --signature is that of one file")
	}
	detached, err := c.readSignature(ctx, 0)
	return c.signers.Option(detached), err
}

// readSignedSums reads the i-th file of --sums, and verifies its signature.
func (c *checks) readSignedSums(ctx context.Context, i int) (*fetch.Sums, error) {
	detached, err := c.readSignature(ctx, i)
	if err != nil {
		return nil, err
	}
	content, err := c.readWhole(ctx, c.flags.sums[i])
	if err != nil {
		return nil, err
	}
	sums, err := c.signers.ReadSums(bytes.NewBuffer(content), detached)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.redactedSumsName(i), err)
	}
	return sums, nil
}

// readSignature reads the i-th file of --signature. It returns nil if there is none.
func (c *checks) readSignature(ctx context.Context, i int) ([]byte, error) {
	if len(c.flags.signatures) == 0 {
		return nil, nil
	}
	content, err := c.readWhole(ctx, c.flags.signatures[i])
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.New(fetch.ErrChecksum, "the signature is missing: %v", err)
	}
	return content, err
}

// readWhole reads a path, a URL or "-".
func (c *checks) readWhole(ctx context.Context, name string) ([]byte, error) {
	u, err := c.session.remoteFile(name)
	if err != nil {
		return nil, err
	}
	if u == nil {
		return readInput(ctx, name, readBytes)
	}
	options := append(slices.Clip(c.session.accessToSums(u)), c.session.batch, fetch.WithCompression(), fetch.WithAcceptHTML())
	r, err := c.session.client.Open(ctx, u.String(), options...)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return readBytes(r)
}
