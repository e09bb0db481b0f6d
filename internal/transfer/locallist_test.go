package transfer

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/walk"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

func folderOfEmptyFiles(t *testing.T, count int) (string, *uri.URL) {
	files := testfile.Tree{}
	for i := range count {
		files[fmt.Sprint(i)] = ""
	}
	dir := files.Write(t, t.TempDir())
	u, err := disk.URL(dir)
	if err != nil {
		t.Fatal(err)
	}
	return dir, u
}

func TestALocalListingHasEachNameOnce(t *testing.T) {
	for _, count := range []int{0, localPage, localPage + 1, (pagesAtOnce+1)*localPage + 1} {
		_, u := folderOfEmptyFiles(t, count)
		entries, names := 0, map[string]bool{}
		err := walk.EachEntry(t.Context(), localLister{}, u, func(e schemes.Info) { entries, names[e.Name] = entries+1, true })
		if err != nil || entries != count || len(names) != count {
			t.Errorf("of %d files: got %d entries with %d names, and %v", count, entries, len(names), err)
		}
	}
}

func TestALocalFolderThatIsReplacedBetweenItsPagesFails(t *testing.T) {
	dir, u := folderOfEmptyFiles(t, localPage+1)
	first, err := localLister{}.List(t.Context(), u, false)
	again, againErr := localLister{}.List(t.Context(), u, false)
	if err = errors.Join(err, againErr, os.Rename(dir, dir+"-moved")); err != nil {
		t.Fatal(err)
	}
	if _, err := first.More(t.Context()); !errors.Is(err, schemes.ErrChanged) {
		t.Errorf("with nothing in its place: got %v", err)
	}
	if err := os.Mkdir(dir, 0o777); err != nil {
		t.Fatal(err)
	}
	if _, err := again.More(t.Context()); !errors.Is(err, schemes.ErrChanged) {
		t.Errorf("with an empty folder in its place: got %v", err)
	}
}
