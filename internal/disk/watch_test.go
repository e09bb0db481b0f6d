package disk

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/fetch/fetch/internal/testkit/testfile"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// watchedFile has a version that no file has, so that WasWritten must go by the hash.
func watchedFile(t *testing.T, content []byte, offset, limit int) (*os.File, *Watched) {
	path := filepath.Join(testfile.Tree{"f": string(content)}.Write(t, t.TempDir()), "f")
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	check(t, err)
	t.Cleanup(func() { file.Close() })
	opened, err := file.Stat()
	check(t, err)
	_, err = file.Seek(int64(offset), io.SeekStart)
	check(t, err)
	return file, new(Watch(file, opened, "outdated", int64(offset), int64(limit)))
}

func readInSteps(t *testing.T, r io.Reader, random *rand.Rand) (got []byte) {
	for {
		step := make([]byte, 1+random.IntN(1<<random.IntN(21)))
		n, err := r.Read(step)
		if got = append(got, step[:n]...); errors.Is(err, io.EOF) {
			return got
		}
		check(t, err)
	}
}

func TestAHiddenWriteIsFoundHoweverTheFileWasRead(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for trial := range 120 {
		size := max(random.IntN(3)*watchBlock+[]int{-1, 0, 1, 5000}[random.IntN(4)], 2)
		offset, limit := random.IntN(2)*random.IntN(size-1), 0
		if trial%3 == 0 {
			limit = offset + 1 + random.IntN(size-offset-1)
		}
		content, end := testfile.Random(byte(trial), size), cmp.Or(limit, size)
		file, w := watchedFile(t, content, offset, limit)
		if got := readInSteps(t, w, random); !bytes.Equal(got, content[offset:end]) {
			t.Fatalf("trial %d: got %d bytes, want those from %d to %d", trial, len(got), offset, end)
		}
		isChanged := trial%2 == 0
		if at := offset + random.IntN(end-offset); isChanged {
			_, err := file.WriteAt([]byte{^content[at]}, int64(at))
			check(t, errors.Join(err, os.Chtimes(file.Name(), testfile.Old, testfile.Old)))
		}
		now, err := file.Stat()
		check(t, err)
		if wasWritten, err := w.WasWritten(now, func() {}); err != nil || wasWritten != isChanged {
			t.Errorf("trial %d: got %t, %v", trial, wasWritten, err)
		}
	}
}

func TestTheBareFileGoesOnWhereReadStopped(t *testing.T) {
	for _, size := range []int{1000, 3 * watchBlock} {
		content := testfile.Random(1, size)
		_, w := watchedFile(t, content, 0, 0)
		start := make([]byte, 100)
		_, err := io.ReadFull(w, start)
		check(t, err)
		file, err := w.BareFile()
		check(t, err)
		middle := make([]byte, 100)
		_, err = io.ReadFull(file, middle)
		check(t, err)
		rest, err := io.ReadAll(w)
		if check(t, err); !bytes.Equal(bytes.Join([][]byte{start, middle, rest}, nil), content) {
			t.Errorf("%d bytes: the three reads differ from the file", size)
		}
	}
}
