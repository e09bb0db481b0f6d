package archive

import (
	"cmp"

	"github.com/fetch/fetch/internal/base/localpath"
)

// checkLocal refuses a URL as the folder of [fetch.WithDir], or as the path within it.
func (u Unpacker) checkLocal(dir, path string) error {
	var known []string
	if u.Client != nil {
		for _, scheme := range u.Client.Schemes() {
			known = append(known, scheme.Name)
		}
	}
	return cmp.Or(localpath.Check("the folder to save in", dir, known), localpath.Check("the path to unpack to", path, known))
}
