package archive

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/testkit/testfile"
)

func stageIn(t *testing.T, dir string) *stage {
	src := &source{ctx: t.Context(), maxSize: defaultMaxSize, maxMembers: defaultMaxMembers, buffer: make([]byte, blockSize)}
	s, err := newStage(t.Context(), Unpacker{}, &options.Save{IfExists: options.Overwrite}, src, dir)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func fileNamed(name string) *member {
	return &member{name: name, mode: 0o644, open: func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader("new")), nil }}
}

func TestAnEditAfterPlanningSurvives(t *testing.T) {
	for _, before := range []testfile.Tree{{"a": "old", "b": "old"}, {"a": "old"}} {
		dir := before.Write(t, t.TempDir())
		s := stageIn(t, dir)
		_, _ = s.add(fileNamed("a")), s.add(fileNamed("b"))
		p, _ := s.prepare()
		_ = os.WriteFile(filepath.Join(dir, "b"), []byte("own"), 0o644)
		if err := p.commit(); !errors.Is(err, fs.ErrExist) {
			t.Errorf("got %v", err)
		}
		s.discard()
		testfile.Tree{"a": "old", "b": "own"}.Check(t, dir)
	}
}

func TestADiskThatFoldsNamesLosesNoMember(t *testing.T) {
	const first, second = "\u00dc", "u\u0308"
	toOther := func() (string, error) { return "other", nil }
	for kind, m := range map[string]*member{
		"a file":      fileNamed(second),
		"a link":      {name: second, mode: fs.ModeSymlink, target: toOther},
		"a hard link": {name: second, hardLink: true, target: toOther},
	} {
		s := stageIn(t, t.TempDir())
		_, _ = s.add(fileNamed("other")), s.add(fileNamed(first))
		// To such a disk, the second name now exists.
		_ = s.root.Link(s.path(first), s.path(second))
		err := errors.Join(s.add(m), s.makeSymlinks())
		if !errors.Is(err, fs.ErrExist) || !strings.Contains(err.Error(), first+" and "+second) {
			t.Errorf("%s: got %v", kind, err)
		}
		s.discard()
	}
}

func TestPathsAndDirectoriesHaveALimitInBytes(t *testing.T) {
	s := stageIn(t, t.TempDir())
	defer s.discard()
	s.pathBytes = minIndexLimit
	if err := s.add(fileNamed("x")); !errors.Is(err, fetch.ErrTooLarge) {
		t.Errorf("a path gave %v", err)
	}
	meter := &directoryLimiter{ReaderAt: strings.NewReader(recordMagic), src: s.src, size: minIndexLimit + 1}
	if _, err := meter.ReadAt(make([]byte, len(recordMagic)), 0); !errors.Is(err, fetch.ErrTooLarge) {
		t.Errorf("a directory gave %v", err)
	}
}
