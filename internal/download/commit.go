package download

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/disk/partfile"
	"github.com/fetch/fetch/internal/disk/provenance"
)

// commit gives the verified draft its name, unless the file there has the same bytes.
func (d *download) commit(ctx context.Context, stamp version.Stamp, size int64, resumed bool) error {
	d.outcome.Size = size
	if d.old != nil && d.old.likeness == doubtful {
		if kept, err := d.keepIfSame(ctx, stamp, size); kept || err != nil {
			return err
		}
	}
	origin := provenance.Origin{Source: d.source.key, Version: stamp, Size: size, ModTime: stamp.ModTime}
	if origin.ModTime.IsZero() {
		origin.ModTime = time.Now().UTC()
	}
	old := d.old.fileInfo()
	if d.settings.IfExists == Overwrite { // whatever is there by now
		old, _ = d.target.lstat()
	}
	err := d.draft.Commit(origin, old, d.settings.Sync)
	if errors.Is(err, partfile.ErrTargetChanged) {
		d.target.written = true
	}
	if err != nil {
		return err
	}
	d.outcome.Status = Saved
	if resumed {
		d.outcome.Status = Resumed
	}
	return nil
}

// keepIfSame settles a doubt about the existing file, now that the source is at hand.
func (d *download) keepIfSame(ctx context.Context, stamp version.Stamp, size int64) (kept bool, err error) {
	local, err := d.target.folder.Open(d.target.file)
	if err != nil {
		return false, err
	}
	defer local.Close()
	if !sameBytes(ctx, local, io.NewSectionReader(d.draft, 0, size)) {
		_, err = decideByContent(d.target.path(), different, d.permission())
		return false, cmp.Or(ctx.Err(), err)
	}
	if d.old.ours {
		renewed := d.old.noted
		renewed.Version = stamp
		provenance.Write(local, renewed)
	}
	d.discardDraft()
	d.outcome.Status = Unchanged
	return true, nil
}

func sameBytes(ctx context.Context, a, b io.Reader) bool {
	blockA, blockB := make([]byte, hashBlock), make([]byte, hashBlock)
	for ctx.Err() == nil {
		n, errA := io.ReadFull(a, blockA)
		m, errB := io.ReadFull(b, blockB)
		if !bytes.Equal(blockA[:n], blockB[:m]) {
			return false
		}
		if errA != nil || errB != nil {
			return isEnd(errA) && isEnd(errB)
		}
	}
	return false
}

func isEnd(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) }
