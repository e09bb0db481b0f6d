package archive

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/fetch/fetch/internal/disk/provenance"
)

// storeOrigin is a variable so that tests can simulate a disk with no attributes.
var storeOrigin = provenance.Write

// stagedOrigin is an origin that can be stored only once its file is published.
type stagedOrigin struct {
	file    fs.FileInfo
	origin  provenance.Origin
	content provenance.ContentHash
}

// keepForIndex leaves the origin of a complete staged file, which the disk has refused, for indexOrigins.
func (s *stage) keepForIndex(name string, origin provenance.Origin) {
	file, err := s.root.Open(s.path(name))
	if err != nil {
		return
	}
	defer file.Close()
	info, _ := file.Stat() // without it, the content decides
	content := provenance.HashContent(s.src.ctx, file, origin.Size)
	s.unindexedMu.Lock()
	defer s.unindexedMu.Unlock()
	s.unindexed[name] = stagedOrigin{info, origin, content}
}

// indexOrigins stores the origins that are left, for the files that were published under their own names.
func (s *stage) indexOrigins() {
	for name, staged := range s.unindexed {
		if _, err := s.root.Lstat(s.path(name)); errors.Is(err, fs.ErrNotExist) {
			provenance.Index(s.target, filepath.FromSlash(name), staged.file, staged.origin, staged.content)
		}
	}
}
