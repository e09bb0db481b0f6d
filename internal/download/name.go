package download

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"

	"github.com/fetch/fetch/internal/base/filename"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/schemes"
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

// nameByServer lets the response name the file. It asks with the download
// itself, since the link may work only once.
func (d *download) nameByServer(ctx context.Context) (err error) {
	var info schemes.Info
	if d.DryRun {
		info, err = d.Source.Stat(ctx)
	} else {
		info, err = d.openFromStart(ctx)
	}
	if err != nil {
		return err
	}
	d.Name, d.Expected, err = d.Settle(info)
	d.Source.Judged = !d.Expected.IsZero()
	return err
}

// openFromStart begins the download, and keeps the stream for the transfer.
func (d *download) openFromStart(ctx context.Context) (info schemes.Info, err error) {
	d.opened, err = d.Source.Open(ctx, stream.Span{Offset: d.Offset, End: d.End})
	if err != nil {
		return info, err
	}
	return d.opened.Info, nil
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
		d.file = d.Name
		if taken, err := d.Folder.Lstat(d.Name); taken == nil {
			return err
		}
		dir, base := filepath.Split(d.wanted)
		d.Name = dir + filename.Numbered(base, n)
	}
}
