package reconcile

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/fetch/fetch/internal/base/digest"
	"github.com/fetch/fetch/internal/base/pause"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/internal/stream/resource"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

const hashBlock = 128 << 10

var hashBlocks = sync.Pool{New: func() any { return new([hashBlock]byte) }}

// sameBytes compares f with the target's file by their digests, and reads each for which none is stated.
func (c *copier) sameBytes(f *file) (bool, error) {
	f.changed = c.changeTime(f)
	sourceSum, targetSum := sumOf(f.info), f.old.sum
	algorithm := "sha256"
	switch {
	case isProof(targetSum):
		algorithm = targetSum.hashName()
	case isProof(sourceSum):
		algorithm = sourceSum.hashName()
	}
	f.read = c.source.transfer(f.url).StampOf(f.info)
	if !isProof(sourceSum) || sourceSum.hashName() != algorithm {
		found, read, err := c.source.hash(c.ctx, f.url, algorithm)
		if err != nil {
			return false, err
		}
		sourceSum, f.read = newSum(found), read
	}
	if isProof(targetSum) && !c.job.Move { // a listing may be too old to remove by
		return sourceSum.against(targetSum) == same, nil
	}
	found, _, err := c.target.hash(c.ctx, c.target.URL.Join(f.path...), algorithm)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) && !c.job.Check {
		return false, nil // it may yet be replaced
	}
	return sourceSum.against(newSum(found)) == same, err
}

func isProof(s sum) bool { return s.hashName() != "" && !s.isGuess }

// hash reads the file at u, and returns its digest and its version.
func (s Side) hash(ctx context.Context, u *uri.URL, algorithm string) (digest.Digest, version.Stamp, error) {
	body, stamp, err := s.open(ctx, u)
	if err != nil {
		return "", stamp, err
	}
	defer body.Close()
	hasher := digest.NewHasher(algorithm, stamp.Size)
	if hasher == nil {
		return "", stamp, nil
	}
	block := hashBlocks.Get().(*[hashBlock]byte)
	defer hashBlocks.Put(block)
	_, err = io.CopyBuffer(hasher, pause.UntilDone(ctx, body), block[:])
	return hasher.Sum(), stamp, err
}

// open reads a local file directly, since no limit or policy is about that.
func (s Side) open(ctx context.Context, u *uri.URL) (io.ReadCloser, version.Stamp, error) {
	if s.isLocal() {
		return openLocal(u)
	}
	source := s.Site.Caller.Source(u, stream.Use{Paced: true})
	r, err := resource.Open(ctx, source, resource.Options{Segments: 1, Verify: checksum.Expected{}.Reader})
	if err != nil {
		return nil, version.Stamp{}, err
	}
	return r, source.StampOf(r.Info), nil
}

func openLocal(u *uri.URL) (io.ReadCloser, version.Stamp, error) {
	path, err := disk.Path(u)
	if err != nil {
		return nil, version.Stamp{}, err
	}
	local, err := os.Open(path)
	if err != nil {
		return nil, version.Stamp{}, err
	}
	stat, err := local.Stat()
	if err != nil {
		local.Close()
		return nil, version.Stamp{}, err
	}
	return local, version.Of(schemes.Info{Size: stat.Size(), ModTime: stat.ModTime()}), nil
}
