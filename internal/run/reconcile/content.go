package reconcile

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"sync"
	"time"

	"github.com/fetch/fetch/internal/base/digest"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/pause"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/schemes"
)

// This file compares a file with its copy by their bytes.

const blockSize = 128 << 10

var blocks = sync.Pool{New: func() any { return new([blockSize]byte) }}

// sameContent reports whether f.old has f's bytes. It reads only one of them if the other has a digest.
func (r *syncer) sameContent(f *file) (isEqual bool, err error) {
	found, err := r.compareByDigest(f)
	if found == unknown && err == nil {
		found, err = r.compareBytes(f)
	}
	if copyErr, ok := errors.AsType[unreadableCopy](err); ok {
		isReplaceable := errors.Is(err, fs.ErrPermission) || errors.Is(err, fault.ErrChecksum) || errors.Is(err, schemes.ErrTooLarge)
		if errors.Is(err, fs.ErrNotExist) || isReplaceable && !r.job.Check {
			return false, nil
		}
		return false, copyErr.error
	}
	return found == same, err
}

// unreadableCopy is a failure to read the target's file.
type unreadableCopy struct{ error }

func (u unreadableCopy) Unwrap() error { return u.error }

// compareByDigest hashes one file, and compares that with the digest of the other.
// It goes by a tag that only looks like an MD5 if the file to hash is local.
func (r *syncer) compareByDigest(f *file) (result, error) {
	expected, isStated := likelyDigest(*f.old)
	open := r.openSource
	if expected == "" || !isStated && !r.source.isLocal() {
		expected, isStated = likelyDigest(f.info)
		open, f.read, f.readAt = r.openCopy, f.stampOf(f.info), time.Now()
		if expected == "" || !isStated && !r.target.isLocal() {
			return unknown, nil
		}
	}
	body, size, err := open(f)
	if err != nil {
		return unknown, err
	}
	defer body.Close()
	found, err := hash(r.ctx, body, expected.Algorithm(), size)
	switch {
	case err != nil, found == "":
		return unknown, err
	case found == expected:
		return same, nil
	case isStated:
		return different, nil
	}
	return unknown, nil
}

// hash returns no digest if the algorithm needs a size, and that is unknown.
func hash(ctx context.Context, body io.Reader, algorithm string, size int64) (digest.Digest, error) {
	hasher := digest.NewHasher(algorithm, size)
	if hasher == nil {
		return "", nil
	}
	block := blocks.Get().(*[blockSize]byte)
	defer blocks.Put(block)
	_, err := io.CopyBuffer(hasher, pause.UntilDone(ctx, body), block[:])
	return hasher.Sum(), err
}

// compareBytes reads both files, up to their first difference.
func (r *syncer) compareBytes(f *file) (result, error) {
	copied, _, err := r.openCopy(f)
	if err != nil {
		return unknown, err
	}
	defer copied.Close()
	source, _, err := r.openSource(f)
	if err != nil {
		return unknown, err
	}
	defer source.Close()
	a, b := blocks.Get().(*[blockSize]byte), blocks.Get().(*[blockSize]byte)
	defer blocks.Put(a)
	defer blocks.Put(b)
	for r.ctx.Err() == nil {
		fromSource, err := fill(source, a[:])
		if err != nil {
			return unknown, err
		}
		fromCopy, err := fill(copied, b[:])
		switch {
		case err != nil:
			return unknown, err
		case !bytes.Equal(fromSource, fromCopy):
			return different, nil
		case len(fromSource) < blockSize:
			return same, nil
		}
	}
	return unknown, r.ctx.Err()
}

// fill reads until block is full or r ends. Unlike [io.ReadFull], it tells that end from a transfer that was cut.
func fill(r io.Reader, block []byte) ([]byte, error) {
	for filled := 0; filled < len(block); {
		n, err := r.Read(block[filled:])
		filled += n
		if err != nil {
			return block[:filled], errorIf(err != io.EOF, err) // only a bare EOF is a clean end
		}
	}
	return block, nil
}

// openSource notes in f which version is read.
func (r *syncer) openSource(f *file) (io.ReadCloser, int64, error) {
	f.readAt = time.Now()
	body, info, err := r.source.open(r.ctx, f.url, f.listed)
	f.read = f.stampOf(info)
	return body, info.Size, err
}

// openCopy reads f.old. Its errors, and those of the body, are an unreadableCopy.
func (r *syncer) openCopy(f *file) (io.ReadCloser, int64, error) {
	body, info, err := r.target.open(r.ctx, r.target.URL.Join(f.path...), exactly(f.old))
	if err != nil {
		return nil, -1, unreadableCopy{err}
	}
	return copyReader{body}, info.Size, nil
}

// exactly has a read fail unless it is of the listed version. Any other is a cache's or a later
// one, and neither shows what the listed one holds. If listed is nil, any version will do.
func exactly(listed *schemes.Info) *stream.Listed {
	if listed == nil {
		return nil
	}
	return &stream.Listed{Info: *listed, Relist: func(context.Context, schemes.Info) (schemes.Info, error) { return *listed, nil }}
}

type copyReader struct{ io.ReadCloser }

func (r copyReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	if err != nil && err != io.EOF { // only a bare EOF is a clean end
		err = unreadableCopy{err}
	}
	return n, err
}
