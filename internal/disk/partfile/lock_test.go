package partfile

import (
	"errors"
	"io"
	"os"
	"strings"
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
	first, err := Create(folder, "f", 0o666)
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
	_, writerErr := first.reopen(os.O_RDWR, 3)
	for _, err := range []error{writerErr, first.Checkpoint(Record{}), first.Reset(), first.Commit(t.Context(), provenance.Origin{}, Finish{})} {
		if !errors.Is(err, ErrRaced) {
			t.Errorf("the first writer got %v", err)
		}
	}
	first.Discard()
	if err := second.Commit(t.Context(), provenance.Origin{}, Finish{}); err != nil {
		t.Fatal(err)
	}
	testfile.Tree{"f": "onetwo"}.Check(t, folder.Path)
}

type writerTo func(io.Writer) (int64, error)

func (f writerTo) WriteTo(w io.Writer) (int64, error) { return f(w) }

func TestUnderAMandatoryLockOnlyItsHolderWrites(t *testing.T) {
	isBlockedByLock = func(*os.File) bool { return true }
	defer func() { isBlockedByLock = lockBlocksWrites }()
	folder := &disk.Folder{Path: t.TempDir()}
	defer folder.Close()
	draft, err := Create(folder, "f", 0o666)
	if err != nil {
		t.Fatal(err)
	}
	writing := func(text string) writerTo {
		return func(w io.Writer) (int64, error) {
			if file, bare := w.(*os.File); bare && file != draft.file {
				return 0, os.ErrPermission
			}
			return strings.NewReader(text).WriteTo(w)
		}
	}
	_, err = draft.Fill(0, writerTo(func(w io.Writer) (int64, error) {
		_, spareErr := draft.Fill(3, writing("two"))
		n, err := writing("one")(w)
		return n, errors.Join(err, spareErr)
	}))
	if err = errors.Join(err, draft.Commit(t.Context(), provenance.Origin{}, Finish{})); err != nil {
		t.Fatal(err)
	}
	testfile.Tree{"f": "onetwo"}.Check(t, folder.Path)
}

func TestAPartThatAppearsAfterTheListingIsFoundOnceItIsInTheWay(t *testing.T) {
	ours, theirs := &disk.Folder{Path: t.TempDir()}, new(disk.Folder)
	theirs.Path = ours.Path
	defer ours.Close()
	defer theirs.Close()
	for asked := 0; ours.MayHaveSideFiles("other"); asked++ {
		if asked > 1000 {
			t.Fatal("the folder is never listed")
		}
	}
	left, err := Create(theirs, "f", 0o600)
	if err != nil {
		t.Fatal(err)
	}
	left.Close()
	if _, err := Create(ours, "f", 0o600); !errors.Is(err, ErrRaced) {
		t.Fatalf("got %v; want a race", err)
	}
	found, err := Find(t.Context(), ours, "f", time.Second, func() {})
	if found == nil {
		t.Fatalf("got no part, and %v", err)
	}
	found.Close()

	later := &disk.Folder{Path: ours.Path}
	defer later.Close()
	for range 1000 {
		if !later.MayHaveSideFiles("f") {
			t.Fatal("a listing missed the part")
		}
	}
}
