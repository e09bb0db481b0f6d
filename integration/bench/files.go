//go:build linux

package main

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"
)

var longAgo = time.Date(2020, 2, 3, 4, 5, 6, 0, time.UTC)

// fileSet is a folder of random files, named 0.bin and so on, or a copy of Go's source.
type fileSet struct {
	count int
	size  int64
	// folders, if not 0, is how many subfolders the files are spread over.
	folders int
	// isGoSource makes the set a copy of GOROOT/src. The other fields are then zero.
	isGoSource bool
}

func (set fileSet) name(i int) string {
	if set.folders == 0 {
		return fmt.Sprintf("%d.bin", i)
	}
	return fmt.Sprintf("%d/%d.bin", i%set.folders, i)
}

func (set fileSet) folder() string {
	if set.isGoSource {
		return "go"
	}
	return fmt.Sprintf("%dx%d-%d", set.count, set.size, set.folders)
}

// provide makes a set's files, unless they exist.
func (l *lab) provide(set fileSet) error {
	if l.digests[set] != nil {
		return nil
	}
	l.digests[set] = map[string][sha256.Size]byte{}
	folder, random := filepath.Join(l.dir, "served", set.folder()), rand.NewChaCha8([32]byte{})
	if set.isGoSource {
		return l.provideGoSource(set, folder)
	}
	for i := range set.count {
		name, hash := set.name(i), sha256.New()
		if err := os.MkdirAll(filepath.Dir(filepath.Join(folder, name)), 0o755); err != nil {
			return err
		}
		file, err := os.Create(filepath.Join(folder, name))
		if err != nil {
			return err
		}
		_, err = io.CopyN(io.MultiWriter(file, hash), random, set.size)
		if err := errors.Join(err, file.Close(), os.Chtimes(file.Name(), longAgo, longAgo)); err != nil {
			return err
		}
		l.digests[set][name] = [sha256.Size]byte(hash.Sum(nil))
	}
	return nil
}

func (l *lab) provideGoSource(set fileSet, folder string) (err error) {
	if err := shell(l.dir, nil, `cp -a "$(go env GOROOT)/src" "$1"`, folder); err != nil {
		return err
	}
	l.digests[set], err = hashTree(folder)
	return err
}

// writeLists writes a set's URLs as a plain list, and as a curl config.
func (l *lab) writeLists(set fileSet, folderURL string) error {
	for name, format := range map[string]string{"list": "%s/%s\n", "list.curl": "url = %s/%s\n"} {
		file, err := os.Create(filepath.Join(l.dir, name))
		if err != nil {
			return err
		}
		lines := bufio.NewWriter(file)
		for i := range set.count {
			fmt.Fprintf(lines, format, folderURL, set.name(i))
		}
		if err := errors.Join(lines.Flush(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// check compares a folder with the set that it should hold.
func (l *lab) check(dir string, set fileSet) error {
	found, err := hashTree(dir)
	if err != nil {
		return err
	}
	if len(found) != len(l.digests[set]) {
		return fmt.Errorf("it left %d files, not %d", len(found), len(l.digests[set]))
	}
	for name, want := range l.digests[set] {
		if found[name] != want {
			return fmt.Errorf("%s is missing or has the wrong bytes", name)
		}
	}
	return nil
}

// hashTree returns the SHA-256 of each file below dir, by its relative path.
func hashTree(dir string) (map[string][sha256.Size]byte, error) {
	digests, tree := map[string][sha256.Size]byte{}, os.DirFS(dir)
	return digests, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if name == ".sgwtmp" { // versitygw's own
			return fs.SkipDir
		}
		if err != nil || entry.IsDir() {
			return err
		}
		file, err := tree.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		hash := sha256.New()
		_, err = io.Copy(hash, file)
		digests[name] = [sha256.Size]byte(hash.Sum(nil))
		return err
	})
}
