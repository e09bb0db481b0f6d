package upload

import (
	"context"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filemode"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/stream/resource"
	"github.com/fetch/fetch/schemes"
)

// describe returns what is known of the bytes that r gives. If they are not the
// stored ones, it leaves out whatever vouches for those.
func (j Job) describe(ctx context.Context, r *resource.Reader) (schemes.Info, error) {
	info := r.Info
	info.Size, info.Mode = r.Length, info.Mode.Type()|filemode.OfCopy(r.Source().URL, info.Mode, j.Listed)
	if j.Altered {
		info.Digest, info.Version, info.Header, info.Metadata = "", "", nil, nil
		return info, nil
	}
	isBetweenStores := r.Source().Traits().NoFolders && j.Target.Traits().NoFolders
	if !isBetweenStores || j.Rewrites != nil || info.Metadata != nil || r.ServedBy != "" {
		return info, nil
	}
	// Google tells an object's metadata only apart from its bytes.
	stated, err := r.Source().Fork().StatKey(ctx)
	switch {
	case err != nil:
		return info, r.Source().Failure("stat", err)
	case stated.Metadata == nil:
		return info, nil
	case version.Changed(r.Info, stated):
		return info, fault.New(schemes.ErrChanged, "the source changed while it was being opened")
	}
	info.Header, info.Metadata, info.KeptTime = stated.Header, stated.Metadata, stated.KeptTime
	return info, nil
}
