package download

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"sync/atomic"

	"github.com/fetch/fetch/internal/base/digest"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/notice"
	"github.com/fetch/fetch/internal/disk/bypass"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/remote"
)

// A block this size stays in the processor's cache between read and hash.
const hashBlock = 128 << 10

// hasher reads a file back as it grows. So the checksum verifies what is really
// in the file, whatever the order in which it arrived, and on another core.
type hasher struct {
	expected checksum.Expected
	verifier *checksum.Verifier
	stored   *digest.Verifier // nil without a digest
	file     io.ReaderAt
	buffer   []byte
	at       atomic.Int64
	// hashed, if not nil, is told how far the hashing has come.
	hashed func(done int64)
}

func newHasher(expected checksum.Expected, stored *digest.Verifier, file io.ReaderAt) *hasher {
	return &hasher{expected: expected, verifier: expected.NewVerifier(), stored: stored, file: file}
}

// catchUp hashes the file as far as end.
func (h *hasher) catchUp(ctx context.Context, end int64) error {
	for at := h.at.Load(); at < end && ctx.Err() == nil; at = h.at.Load() {
		n := min(end-at, hashBlock)
		if int64(len(h.buffer)) < n {
			h.buffer = make([]byte, n)
		}
		if _, err := h.file.ReadAt(h.buffer[:n], at); err != nil {
			return fault.New(fault.ErrLocal, "cannot read the file back for its checksum: %w", err)
		}
		_, _ = h.verifier.Write(h.buffer[:n])
		if h.stored != nil {
			_, _ = h.stored.Write(h.buffer[:n])
		}
		if done := h.at.Add(n); h.hashed != nil {
			h.hashed(done)
		}
	}
	return ctx.Err()
}

// follow hashes as far as prefix after each signal, until ctx ends. An error
// is left for the last catchUp, which gets it again.
func (h *hasher) follow(ctx context.Context, grew <-chan struct{}, prefix func() int64) {
	for {
		err := h.catchUp(ctx, prefix())
		if err != nil && !errors.Is(err, bypass.ErrPending) {
			return
		}
		select {
		case <-grew:
		case <-ctx.Done():
		}
	}
}

// verify checks the file, which has that size, against its checksums, its digest and then its custom checks.
func (h *hasher) verify(ctx context.Context, size int64) error {
	err := h.catchUp(ctx, size)
	if err != nil {
		return err
	}
	if err := cmp.Or(h.verifier.Verify(), h.stored.Verify()); err != nil {
		return err
	}
	return h.expected.RunCustomChecks(h.file, size)
}

// verifyWithNotice is verify, and logs the file's path if that takes a while.
func (h *hasher) verifyWithNotice(ctx context.Context, size int64, logger *slog.Logger, path func() string) error {
	if size > smallFile {
		defer notice.IfSlow(ctx, logger, notice.Hashing, slog.String("path", path()))()
	}
	return h.verify(ctx, size)
}

// Verify checks a local file of that size against the checksums of file, and against stated unless that is empty.
func Verify(ctx context.Context, file *remote.File, stated digest.Digest, local *os.File, size int64) error {
	return newHasher(file.Expected, stated.NewVerifier(size), local).verifyWithNotice(ctx, size, file.Logger, local.Name)
}

// VerifyWithProgress is [Verify] for a call whose work is the hashing itself. It reports that as the progress of the file at path.
func VerifyWithProgress(ctx context.Context, file *remote.File, path string, local *os.File, size int64) error {
	h := newHasher(file.Expected, nil, local)
	if report := file.Progress(file.URL, path); report != nil {
		report(0, size)
		h.hashed = func(done int64) { report(done, size) }
	}
	return h.verifyWithNotice(ctx, size, file.Logger, local.Name)
}
