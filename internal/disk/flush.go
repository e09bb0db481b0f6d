package disk

import (
	"os"
	"path/filepath"
	"runtime"
)

// Flush makes the file at path, and its name, outlast a power cut.
func Flush(path string) error {
	flag := os.O_RDONLY
	if runtime.GOOS == "windows" { // which flushes only through a handle that may write
		flag = os.O_RDWR
	}
	file, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := file.Sync(); err != nil {
		return err
	}
	FlushFolder(filepath.Dir(path))
	return nil
}

// FlushFolder flushes the names in a folder. It is best effort: Windows and some file systems cannot do it.
func FlushFolder(path string) {
	if dir, err := os.Open(path); err == nil {
		_ = dir.Sync()
		dir.Close()
	}
}
