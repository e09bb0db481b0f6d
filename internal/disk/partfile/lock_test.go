package partfile

import (
	"errors"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/disk/provenance"
	"github.com/fetch/fetch/internal/testkit/testfile"
)

func TestWithoutLocksTwoWritersNeverShareAFile(t *testing.T) {
	lock = func(*os.File) error { return errNoLocks }
	defer func() { lock = tryLock }()
	folder := &disk.Folder{Path: t.TempDir()}
	defer folder.Close()
	first, err := Create(folder, "f", nil)
	if err != nil {
		t.Fatal(err)
	}
	_, err = first.file.WriteString("one")
	if err = errors.Join(err, first.Checkpoint(Record{Version: version.Stamp{Size: 6}, Have: []Range{{0, 3}}})); err != nil {
		t.Fatal(err)
	}

	var second *Draft
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		second, err = Find(t.Context(), folder, "f", time.Second, func() {})
		if err != nil || time.Since(began) < abandonedAfter {
			t.Fatalf("got %v, after %s", err, time.Since(began))
		}
	})
	if _, kept := second.Record(); !kept {
		t.Error("the progress was lost")
	}

	_, _ = second.file.WriteAt([]byte("two"), 3)
	_, _ = first.file.WriteString("!!!")
	_, writerErr := first.reopen(3)
	for _, err := range []error{writerErr, first.Checkpoint(Record{}), first.Reset(), first.Commit(provenance.Origin{}, nil, false)} {
		if !errors.Is(err, ErrRaced) {
			t.Errorf("the first writer got %v", err)
		}
	}
	first.Discard()
	if err := second.Commit(provenance.Origin{}, nil, false); err != nil {
		t.Fatal(err)
	}
	testfile.Tree{"f": "onetwo"}.Check(t, folder.Path)
}
