//go:build linux

package main

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"
)

var longAgo = time.Date(2020, 2, 3, 4, 5, 6, 0, time.UTC)

// fileSet is a folder of random files, named 0.bin and so on.
type fileSet struct {
	count int
	size  int64
	// folders, if not 0, is how many subfolders the files are spread over.
	folders int
}

func (set fileSet) name(i int) string {
	if set.folders == 0 {
		return fmt.Sprintf("%d.bin", i)
	}
	return fmt.Sprintf("%d/%d.bin", i%set.folders, i)
}

func (set fileSet) folder() string { return fmt.Sprintf("%dx%d-%d", set.count, set.size, set.folders) }

// provide makes a set's files, unless they exist.
func (l *lab) provide(set fileSet) error {
	if l.digests[set] != nil {
		return nil
	}
	l.digests[set] = map[string][sha256.Size]byte{}
	folder, random := filepath.Join(l.dir, "served", set.folder()), rand.NewChaCha8([32]byte{})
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
	entries, err := os.ReadDir(dir)
	entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool { return e.Name() == ".sgwtmp" }) // versitygw's own
	if want := cmp.Or(set.folders, set.count); err != nil || len(entries) != want {
		return cmp.Or(err, fmt.Errorf("it left %d entries, not %d", len(entries), want))
	}
	for name, want := range l.digests[set] {
		file, err := os.Open(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		hash := sha256.New()
		_, err = io.Copy(hash, file)
		file.Close()
		if err != nil || [sha256.Size]byte(hash.Sum(nil)) != want {
			return cmp.Or(err, fmt.Errorf("%s has the wrong bytes", name))
		}
	}
	return nil
}
