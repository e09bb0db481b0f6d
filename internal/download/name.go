package download

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"

	"github.com/fetch/fetch/internal/filename"
	"github.com/fetch/fetch/internal/partfile"
	"github.com/fetch/fetch/internal/stream"
)

// sourceKey identifies the job's bytes in what is stored, without storing the URL.
func (j *Job) sourceKey() string {
	u := j.Source.URL
	id := u.WithUser(u.User(), "").WithoutFragment().String()
	if j.partial() {
		id = fmt.Sprintf("%s %d-%d %t", id, j.Offset, j.End, j.Decoded)
	}
	hash := sha256.Sum256([]byte(id))
	return fmt.Sprintf("%x", hash[:16])
}

// nameByServer lets the response name the file. It asks without a body first,
// since a file or part of that name may make the body needless.
func (d *download) nameByServer(ctx context.Context) error {
	info, err := d.Source.Stat(ctx)
	if err != nil {
		return err
	}
	d.Name = d.NameFor(info)
	if existing, _ := d.Folder.Lstat(d.Name); existing == nil && !partfile.Exists(d.Folder, d.Name) && !d.DryRun {
		if d.opened, err = d.Source.Open(ctx, stream.Span{Offset: d.Offset, End: d.End}); err != nil {
			return err
		}
		d.Name = d.NameFor(d.opened.Info)
	}
	return d.Claim(d.Name)
}

// chooseName finds a free name, if the job must not touch an existing file.
func (d *download) chooseName() error {
	if d.IfExists != Rename {
		return nil
	}
	if d.wanted == "" {
		d.wanted = d.Name
	}
	d.Name = d.wanted
	for n := 1; ; n++ {
		if taken, err := d.Folder.Lstat(d.Name); taken == nil {
			return err
		}
		dir, base := filepath.Split(d.wanted)
		d.Name = dir + filename.Numbered(base, n)
	}
}
