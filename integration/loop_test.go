package integration

import (
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/ftptest"
	"github.com/fetch/fetch/internal/testkit/testenv"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
)

func TestNestedFoldersOfOneNameAreNoLoop(t *testing.T) {
	everyLevel := func(depth int, content func(level int) string) testfile.Tree {
		files := testfile.Tree{}
		for level := range depth + 1 {
			files[strings.Repeat("d/", level)+"f"] = content(level)
		}
		return files
	}
	for name, files := range map[string]testfile.Tree{
		"9":                  {strings.Repeat("d/", 9) + "f": "x"},
		"40":                 {strings.Repeat("d/", 40) + "f": "x"},
		"100":                {strings.Repeat("d/", 100) + "f": "x"},
		"two names":          {strings.Repeat("a/b/", 20) + "f": "x"},
		"a file of the name": {strings.Repeat("d/", 35) + "d": "x"},
		"equal files":        everyLevel(12, func(int) string { return "x" }),
		"files of one size":  everyLevel(40, func(level int) string { return fmt.Sprintf("%02d", level) }),
	} {
		t.Run(name, func(t *testing.T) {
			testenv.LongExcept(t, name, "9", "two names", "a file of the name", "equal files")
			server := startFTP(t, files, ftptest.Config{})
			for _, url := range []string{server.URL, "file://" + server.Root, webtest.Start(t, webtest.Folder(server.Root)).URL} {
				dir := t.TempDir()
				_, err := tally(newClient(t, fetch.Config{}).Mirror(t.Context(), url, dir))
				must(t, err)
				files.Check(t, dir)
			}
		})
	}
}

func TestLoopBesideAGrowingFileEndsAtOnce(t *testing.T) {
	for name, c := range map[string]struct {
		// Past this many levels the server refuses, or else leaves the symlink out.
		levels  int
		refuses bool
	}{"endless": {1000, false}, "refused": {40, true}, "left out": {40, false}} {
		t.Run(name, func(t *testing.T) {
			var size atomic.Int32
			url, dir := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
				level := strings.Count(r.URL.Path, "self")
				switch {
				case level > c.levels:
					w.WriteHeader(http.StatusForbidden)
				case !strings.HasSuffix(r.URL.Path, "/"):
					fmt.Fprint(w, strings.Repeat("x", int(size.Add(1))))
				case level < c.levels || c.refuses:
					fmt.Fprint(w, `<a href="self/">self/</a>`)
					fallthrough
				default:
					fmt.Fprintf(w, `<a href="log">log</a> 01-Jan-2024 00:00 %d`, size.Add(1))
				}
			}).URL, t.TempDir()
			counts, err := tally(newClient(t, fetch.Config{}).Mirror(t.Context(), url, dir))
			if err != nil || counts[fetch.Saved] != 1 || counts[fetch.Skipped] != 1 {
				t.Errorf("got %v, %v", counts, err)
			}
		})
	}
}

func TestFoldersThatSymlinkToEachOtherAreMirroredOnce(t *testing.T) {
	files := testfile.Tree{"a/f": "1", "b/f": "2", "b/sub/g": "3", "c/f": "4"}
	root := files.Write(t, t.TempDir())
	for _, link := range []string{"a/b", "a/c", "b/a", "b/c", "c/a", "c/b"} {
		must(t, os.Symlink(filepath.Join("..", path.Base(link)), filepath.Join(root, link)))
	}
	// This is a web server that follows symlinks, and lists them as folders.
	url := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		name := filepath.Join(root, r.URL.Path)
		entries, err := os.ReadDir(name)
		if err != nil {
			http.ServeFile(w, r, name)
		}
		for _, entry := range entries {
			shown := entry.Name()
			if !entry.Type().IsRegular() {
				shown += "/"
			}
			fmt.Fprintf(w, `<a href="%s">%[1]s</a>`, shown)
		}
	}).URL
	dir := t.TempDir()
	counts, err := tally(newClient(t, fetch.Config{}).Mirror(t.Context(), url, dir))
	if err != nil || counts[fetch.Skipped] != 6 {
		t.Errorf("got %v, %v", counts, err)
	}
	files.Check(t, dir)
}
