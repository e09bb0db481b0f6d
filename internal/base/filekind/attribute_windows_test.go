package filekind

import (
	"io/fs"
	"syscall"
	"testing"
	"testing/fstest"
)

func TestAJunctionIsNoFile(t *testing.T) {
	attributes := &syscall.Win32FileAttributeData{FileAttributes: syscall.FILE_ATTRIBUTE_DIRECTORY | syscall.FILE_ATTRIBUTE_REPARSE_POINT}
	info, _ := fstest.MapFS{"f": {Mode: fs.ModeIrregular, Sys: attributes}}.Lstat("f")
	if IsFile(info) || IsStream(info) {
		t.Errorf("got %v", Mode(info))
	}
}
