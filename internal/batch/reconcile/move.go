package reconcile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/fetch/fetch/internal/base/digest"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/batch"
	"github.com/fetch/fetch/internal/download"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/schemes"
)

// storeAlgorithms are those by which the stores describe an object.
var storeAlgorithms = []string{"md5", "crc32c"}

// hashing starts anew on the bytes of a file that is moved.
func (d *delivery) hashing(body io.Reader) io.Reader {
	d.hashers = nil
	if !d.job.Move {
		return body
	}
	for _, algorithm := range storeAlgorithms {
		hasher := digest.NewHasher(algorithm, -1)
		d.hashers, body = append(d.hashers, hasher), io.TeeReader(body, hasher)
	}
	return body
}

// verify reads the copy back, unless the target states its digest.
func (d *delivery) verify(size int64) error {
	if d.target.hasKeys() {
		info, err := d.target.Site.Stat(d.ctx, d.to.URL)
		matches := func(sent *digest.Verifier) bool { return newSum(sent.Sum()).against(sumOf(info)) == same }
		if err == nil && info.Size == size && slices.ContainsFunc(d.hashers, matches) {
			return nil
		}
	}
	sent := d.hashers[0].Sum()
	stored, _, err := d.target.hash(d.ctx, d.to.URL, sent.Algorithm())
	switch {
	case err != nil:
		return fault.Before("sync", d.to.URL, fmt.Errorf("the copy cannot be read back, so the source is kept: %w", fault.Cause(err)))
	case stored != sent:
		return fault.New(fault.ErrChecksum, "the copy has other bytes than were sent, so the source is kept")
	}
	return nil
}

// removeSource removes f, whose copy has been verified, if it is still the version that was read.
func (c *copier) removeSource(f *file) batch.Outcome {
	outcome := batch.Outcome{URL: f.url.Redacted(), Status: download.Deleted, Size: f.info.Size}
	if c.source.isLocal() {
		outcome.Path = c.source.localPath(f.url.Segments()[len(c.source.URL.Segments())-1:])
	}
	if c.dryRun {
		return outcome
	}
	source := c.source.transfer(f.url)
	err := c.checkUnchanged(f, source)
	if err == nil {
		err = source.Remove(c.ctx, false)
	}
	if !errors.Is(err, fs.ErrNotExist) { // another run was first
		outcome.Err = source.Failure("remove", err)
	}
	return outcome
}

// hasVanished reports a file that another run has moved since it was listed.
func (c *copier) hasVanished(f *file) bool {
	_, err := c.source.transfer(f.url).Probe(c.ctx)
	return errors.Is(err, fs.ErrNotExist)
}

// checkUnchanged wants proof. Where the version gives none, it compares the bytes again.
func (c *copier) checkUnchanged(f *file, source *stream.Source) error {
	errKept := fault.New(schemes.ErrChanged, "it has changed since it was copied, so it is kept")
	info, err := source.Stat(c.ctx)
	if err != nil {
		return err
	}
	now := source.StampOf(info)
	switch {
	case f.read.Contradicts(now):
		return errKept
	case f.read.Proves(now) && c.changeTime(f).Equal(f.changed): // removing a hard link changes the others
		return nil
	}
	f.info, f.old = info, new(record)
	equal, err := c.sameBytes(f)
	return cmp.Or(err, errorIf(!equal, errKept))
}
