package disk

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

func renameNoReplace(files fileSystem, from, to string) error {
	fromFolder, fromName := filepath.Split(from)
	toFolder, toName := filepath.Split(to)
	fromDir, err := openDir(files, fromFolder)
	if err != nil {
		return err
	}
	defer fromDir.Close()
	toDir := fromDir
	if toFolder != fromFolder {
		if toDir, err = openDir(files, toFolder); err != nil {
			return err
		}
		defer toDir.Close()
	}
	err = unix.Renameat2(int(fromDir.Fd()), fromName, int(toDir.Fd()), toName, unix.RENAME_NOREPLACE)
	if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EPERM) { // from NFS and most of FUSE, and from a seccomp filter
		return errors.ErrUnsupported
	}
	return err
}

// openDir opens folder, which is empty or ends in a slash. It needs no permission to read it.
func openDir(files fileSystem, folder string) (*os.File, error) {
	return files.OpenFile(folder+".", unix.O_PATH|unix.O_DIRECTORY|RegularFileFlag, 0)
}
