package filekind

import (
	"io/fs"
	"testing"
	"testing/fstest"
)

func TestKinds(t *testing.T) {
	for name, c := range map[string]struct {
		mode, want       fs.FileMode
		isFile, isStream bool
	}{
		"a file":            {0o644, 0o644, true, false},
		"a OneDrive file":   {fs.ModeIrregular | 0o666, 0o666, true, false},
		"a OneDrive folder": {fs.ModeIrregular | fs.ModeDir, fs.ModeDir, false, false},
		"a pipe":            {fs.ModeNamedPipe, fs.ModeNamedPipe, false, true},
		"a socket":          {fs.ModeSocket, fs.ModeSocket, false, true},
		"a disk":            {fs.ModeDevice, fs.ModeDevice, false, true},
	} {
		info, _ := fstest.MapFS{"f": {Mode: c.mode}}.Lstat("f")
		if Mode(info) != c.want || IsFile(info) != c.isFile || IsStream(info) != c.isStream {
			t.Errorf("%s: got %v, file %t, stream %t", name, Mode(info), IsFile(info), IsStream(info))
		}
	}
}
