package disk

import (
	"io/fs"
	"testing"
	"testing/fstest"
)

func TestWhatIsWrittenToDirectly(t *testing.T) {
	for _, c := range []struct {
		path string
		mode fs.FileMode
		want bool
	}{
		{"out", 0, false},
		{"OneDrive/out", fs.ModeIrregular, false},
		{"out", fs.ModeNamedPipe, true},
		{"out", fs.ModeSocket, true},
		{"/dev/null", fs.ModeDevice | fs.ModeCharDevice, true},
		{"/dev/stdout", 0, true},
		{"/dev/fd/3", 0, true},
		{"/proc/self/fd/1", 0, true},
		{"/dev/fd/3", fs.ModeDir, false},
		{"/dev/fd/3/in-that-folder", 0, false},
		{"/dev/stdout.txt", 0, false},
	} {
		info, _ := fstest.MapFS{"f": {Mode: c.mode}}.Lstat("f")
		if got := isStream(c.path, info); got != c.want {
			t.Errorf("%s with the mode %v: got %t", c.path, c.mode, got)
		}
	}
}
