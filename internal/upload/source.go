package upload

import (
	"github.com/fetch/fetch/internal/stream/resource"
	"github.com/fetch/fetch/schemes"
)

// describe returns what is known of the bytes that r gives. If they are not the
// stored ones, it leaves out whatever vouches for those.
func (j Job) describe(r *resource.Reader) schemes.Info {
	info := r.Info
	info.Size = r.Length
	if j.Altered {
		info.Digest, info.Version, info.Header = "", "", nil
	}
	return info
}
