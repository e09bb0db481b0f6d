package upload

import (
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/fetch/fetch/internal/base/digest"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/schemes"
)

// verify checks an upload against what the server then reports, and returns that. It
// is nil if the server tells nothing. stored is what the handler has reported, or nil.
func (j Job) verify(ctx context.Context, payload dispatch.Payload, sent int64, stored *schemes.Info) (_ *schemes.Info, err error) {
	if stored == nil && (j.MustStay || !j.Target.Traits().ChecksUploads) {
		stored, err = j.describeTarget(ctx)
	}
	switch {
	case stored == nil || stored.Size < 0:
		return nil, err
	case stored.Size != sent:
		return nil, fault.New(fault.ErrChecksum, "the server accepted %d bytes, but has stored %d", sent, stored.Size)
	}
	return stored, j.checkDigest(*stored, payload)
}

// describeTarget allows for a login that may only write, and for a drop box, which takes a file away at once.
func (j Job) describeTarget(ctx context.Context) (*schemes.Info, error) {
	info, err := j.Target.Fork().StatUnopened(ctx)
	switch {
	case err == nil && info.Mode.IsRegular():
		return &info, nil
	case errors.Is(err, fs.ErrNotExist) && (j.MustStay || j.Target.Traits().NoFolders):
		return nil, fault.ErrNotStored
	case j.MustStay && !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, fs.ErrPermission):
		return nil, err
	}
	return nil, nil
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
