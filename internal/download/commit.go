package download

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/fetch/fetch/internal/disk/partfile"
	"github.com/fetch/fetch/internal/disk/provenance"
)

// commit gives the verified part its name, unless the file there has the same bytes.
func (t *transfer) commit(ctx context.Context) error {
	t.Size = t.plan.Done()
	if t.old.likeness == doubtful {
		kept, err := t.keepIfSame(ctx)
		if kept || err != nil {
			return err
		}
	}
	modTime := t.stamp.ModTime
	if modTime.IsZero() {
		modTime = time.Now().UTC()
	}
	origin := provenance.Origin{Source: t.key, Version: t.stamp, Size: t.Size, ModTime: modTime}
	old := t.old.info
	if t.IfExists == Overwrite {
		old, _ = t.Folder.Lstat(t.file)
	}
	err := t.part.Commit(origin, old, t.Sync)
	if errors.Is(err, partfile.ErrTargetChanged) {
		t.targetChanged = true
	}
	if err != nil {
		return err
	}
	t.Status = Saved
	if t.resumed {
		t.Status = Resumed
	}
	return nil
}

// keepIfSame settles a doubt about the existing file, now that the source is at hand.
func (t *transfer) keepIfSame(ctx context.Context) (kept bool, err error) {
	local, err := t.Folder.Open(t.file)
	if err != nil {
		return false, err
	}
	defer local.Close()
	if !sameBytes(ctx, local, io.NewSectionReader(t.part, 0, t.Size)) {
		return false, cmp.Or(ctx.Err(), t.checkMayReplace())
	}
	if t.old.ours {
		renewed := t.old.noted
		renewed.Version = t.stamp
		provenance.Write(local, renewed)
	}
	t.part.Discard()
	t.Status = Unchanged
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
