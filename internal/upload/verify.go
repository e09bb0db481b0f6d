package upload

import (
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/fetch/fetch/internal/base/digest"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/schemes"
)

// This file checks an upload against what the server then reports.

// Relist returns the target's entry in a listing of its folder. It may use an earlier listing whose entry fits.
type Relist func(ctx context.Context, fits func(schemes.Info) bool) (schemes.Info, error)

var errNotStored = fault.New(fault.ErrChecksum, "the server accepted the upload, but does not have the file")

// verify returns the server's description of the file that it has just been sent, or nil if it gives none.
func (j Job) verify(ctx context.Context, payload dispatch.Payload, sent int64) (*schemes.Info, error) {
	traits := j.Target.Traits()
	if traits.ChecksUploads && !j.MustStay {
		return nil, nil
	}
	info, err := j.describeTarget(ctx)
	isDescribed := err == nil && j.isOfStoredFile(info)
	var contradiction error
	switch {
	case isDescribed && info.Size == sent:
		return &info, j.checkDigest(info, payload)
	case isDescribed:
		contradiction = errStoredSize(info.Size, sent)
	case errors.Is(err, fs.ErrNotExist):
		if j.MustStay || traits.NoFolders { // any other server may be one that only receives
			contradiction = errNotStored
		}
	case !j.MustStay:
		return nil, nil
	case err != nil && !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, fs.ErrPermission):
		return nil, err
	case traits.ChecksUploads:
		return nil, nil
	}
	return j.verifyByListing(ctx, sent, contradiction)
}

func (j Job) describeTarget(ctx context.Context) (schemes.Info, error) {
	if j.MustStay {
		return j.Target.Fork().StatUnopened(ctx)
	}
	return j.Target.Fork().Probe(ctx)
}

// isOfStoredFile is false for a web server's answer that is made on demand, or is about other bytes than are stored.
func (j Job) isOfStoredFile(info schemes.Info) bool {
	if info.Size < 0 || !info.Mode.IsRegular() {
		return false
	}
	if info.Header == nil || j.Target.Traits().NoFolders {
		return true
	}
	hasVersion := version.TagOf(info) != "" || !info.ModTime.IsZero()
	return hasVersion && info.Header.Get("Content-Encoding") == ""
}

// verifyByListing lets the listing decide, since a cache may have answered for the file.
// If there is no listing, the contradiction stands. It is nil if there was none.
func (j Job) verifyByListing(ctx context.Context, sent int64, contradiction error) (*schemes.Info, error) {
	if j.Relist == nil {
		return nil, contradiction
	}
	entry, err := j.Relist(ctx, func(entry schemes.Info) bool { return entry.Size == sent })
	switch {
	case errors.Is(err, fault.ErrUnlisted):
		return nil, errNotStored
	case err != nil || entry.Approximate || entry.Size < 0:
		return nil, contradiction
	case entry.Size != sent:
		return nil, errStoredSize(entry.Size, sent)
	}
	return nil, nil // the entry may be older than the upload, so its version is not returned
}

func errStoredSize(stored, sent int64) error {
	return fault.New(fault.ErrChecksum, "the server accepted %d bytes, but has stored %d", sent, stored)
}

// checkDigest reads the source again to compare it with a digest that the server states.
// A store needs none of that: it was sent a digest of each part, and has checked it.
func (j Job) checkDigest(stored schemes.Info, payload dispatch.Payload) error {
	stated, _ := digest.Parse(stored.Digest) // dispatch refuses one that is malformed
	if stated == "" || payload.Rewind == nil || j.Target.Traits().NoFolders {
		return nil
	}
	verifier := stated.NewVerifier(stored.Size)
	body, err := payload.Rewind()
	if err == nil {
		_, err = io.Copy(verifier, body)
	}
	if err != nil {
		return err
	}
	return verifier.Verify()
}
