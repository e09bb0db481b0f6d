package upload

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/fetch/fetch/internal/base/digest"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filename"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/format/htmlpage"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/internal/stream/resource"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// maxNumber ends the search for a free name at a server that has a page for every name.
const maxNumber = 1000

// IsTaken reports whether a file has the target's name. A folder is left for the upload to report.
func IsTaken(ctx context.Context, target *stream.Source) (bool, error) {
	info, err := target.Stat(ctx)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil:
		return false, fmt.Errorf("cannot tell whether the file exists: %w", fault.Cause(target.Failure("upload", err)))
	}
	return !info.Mode.IsDir(), nil
}

// Replaced returns how [htmlpage.Guard] reads the file at target. One that cannot be read gives
// no bytes, since a drop box would otherwise take no page at all.
func Replaced(ctx context.Context, target *stream.Source) func() (io.ReadCloser, error) {
	if htmlpage.IsPageName(dispatch.BaseName(target.URL)) {
		return nil
	}
	return func() (io.ReadCloser, error) {
		old, err := resource.Open(ctx, target.Fork(), resource.Options{Segments: 1, Verify: checksum.Expected{}.Reader})
		if err != nil {
			return io.NopCloser(strings.NewReader("")), nil //nolint:nilerr // as said above
		}
		return old, nil
	}
}

// Namer finds free names for one upload: its own, and then numbered ones beside it.
type Namer struct {
	// URL is the name that was given last.
	URL *uri.URL

	wanted *uri.URL
	at     func(*uri.URL) *stream.Source
	// next is the lowest number that may be free, where 0 stands for the wanted name itself.
	next int
}

// NewNamer returns a namer for u, which reaches each name through at.
func NewNamer(u *uri.URL, at func(*uri.URL) *stream.Source) *Namer {
	return &Namer{URL: u, wanted: u, at: at}
}

// Next returns a name that no file has, and that it has not given before. After the first few numbers it
// doubles its steps and then bisects, so that many files of one name do not each ask about all the others.
func (n *Namer) Next(ctx context.Context) (*stream.Source, error) {
	const askedInTurn = 8
	free := maxNumber // none is known yet
	for n.next < free {
		number := n.next
		switch {
		case free < maxNumber:
			number = (n.next + free) / 2
		case n.next > askedInTurn:
			number = min(2*n.next, maxNumber-1)
		}
		u, err := n.numbered(number)
		if err != nil {
			return nil, err
		}
		taken, err := IsTaken(ctx, n.at(u))
		switch {
		case err != nil:
			return nil, err
		case taken:
			n.next = number + 1
		default:
			free, n.URL = number, u
		}
	}
	if free == maxNumber {
		return nil, fault.New(fs.ErrExist, "%d numbered names are taken too", maxNumber-1)
	}
	n.next = free + 1
	return n.at(n.URL), nil
}

func (n *Namer) numbered(number int) (*uri.URL, error) {
	if number == 0 {
		return n.wanted, nil
	}
	return sibling(n.wanted, filename.Numbered(dispatch.BaseName(n.wanted), number))
}

func sibling(u *uri.URL, name string) (*uri.URL, error) {
	folder, err := u.Resolve(".")
	if err != nil {
		return nil, err
	}
	if u.HasQuery() { // it may be what allows the upload
		folder = folder.WithParams(u.Params()...)
	}
	return folder.Join(name), nil
}

// compare reports that the target has the payload's bytes, and the caller's headers. If it has not, the payload is at
// its start again, and Rewrites is set if only headers are lacking. A target that cannot be looked at counts as
// different, since it may yet be written.
func (j *Job) compare(ctx context.Context, payload *dispatch.Payload) (isEqual bool, err error) {
	if payload.Rewind == nil || payload.Size < 0 {
		return false, nil
	}
	info, err := j.Target.Fork().Stat(ctx)
	if err != nil {
		return false, nil
	}
	stored := j.storedDigest(ctx, info, payload.Size)
	if stored == "" {
		return false, nil
	}
	verifier := stored.NewVerifier(payload.Size)
	if _, err := io.Copy(verifier, payload.Body); err != nil {
		return false, err
	}
	if verifier.Verify() == nil {
		if j.Taken || ObjectHeaderOf(j.Target).IsShownBy(info) {
			return true, nil
		}
		j.Rewrites = &info
	}
	payload.Body, err = payload.Rewind()
	return false, err
}

// storedDigest is empty unless the target is a file of that size. It reads one for which the server states none.
func (j Job) storedDigest(ctx context.Context, info schemes.Info, size int64) digest.Digest {
	if !info.Mode.IsRegular() || info.Size >= 0 && info.Size != size {
		return ""
	}
	stated, _ := digest.Parse(info.Digest) // dispatch refuses one that is malformed
	if stated != "" {
		return stated
	}
	r, err := resource.Open(ctx, j.Target.Fork(), resource.Options{Segments: 1, Verify: checksum.Expected{}.Reader})
	if err != nil {
		return ""
	}
	defer r.Close()
	hasher := digest.NewHasher("sha256", size)
	if _, err := io.Copy(hasher, r); err != nil {
		return ""
	}
	return hasher.Sum()
}
