package bypass

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"
)

const size = 24<<20 + 12345

var content = sync.OnceValue(func() []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(data)
	return data
})

// handle is one way to a file in memory.
type handle struct {
	data          []byte
	strict        bool // about alignment, as a direct one is
	delay         time.Duration
	failFrom      int64
	written, read atomic.Int64
}

func (h *handle) check(p []byte, offset int64) error {
	const sector = 4096
	address := uintptr(unsafe.Pointer(unsafe.SliceData(p)))
	if h.strict && len(p) > 0 && (address%sector != 0 || offset%sector != 0 || len(p)%sector != 0) {
		return syscall.EINVAL
	}
	return nil
}

func (h *handle) WriteAt(p []byte, offset int64) (int, error) {
	time.Sleep(h.delay)
	if err := h.check(p, offset); err != nil {
		return 0, err
	}
	if offset >= h.failFrom && len(p) > 0 {
		return 0, syscall.EIO
	}
	h.written.Add(int64(len(p)))
	return copy(h.data[offset:], p), nil
}

func (h *handle) ReadAt(p []byte, offset int64) (int, error) {
	h.read.Add(int64(len(p)))
	return copy(p, h.data[offset:]), h.check(p, offset)
}

func newFile() (f *File, cached, direct *handle) {
	data := make([]byte, size)
	cached = &handle{data: data, failFrom: size}
	direct = &handle{data: data, failFrom: size, strict: true, delay: 100 * time.Microsecond}
	return New(cached, direct), cached, direct
}

// feed writes a part of the content in pieces of any size, some of them gathered in place.
func feed(w *Writer, from, to int, pause time.Duration) error {
	random := rand.New(rand.NewPCG(uint64(from), 0))
	for from < to {
		time.Sleep(pause)
		p := content()[from:min(to, from+1+random.IntN(blockSize*3/2))]
		if room := w.Room(); len(room) > 0 && random.IntN(2) == 0 {
			p = room[:copy(room, p)]
		}
		if _, err := w.Write(p); err != nil {
			return err
		}
		from += len(p)
	}
	return nil
}

func TestEachBlockTakesTheFasterWay(t *testing.T) {
	for name, test := range map[string]struct {
		pause       time.Duration
		amend       func(direct *handle)
		least, most int64 // MiB that are written directly
	}{
		"a fast stream":            {0, func(*handle) {}, 20, 20},
		"a slow stream":            {10 * time.Millisecond, func(*handle) {}, 0, 0},
		"a slow disk":              {0, func(h *handle) { h.delay = 60 * time.Millisecond }, 4, 12},
		"a disk that refuses":      {0, func(h *handle) { h.failFrom = 0 }, 0, 0},
		"a disk that refuses late": {0, func(h *handle) { h.failFrom = 10 << 20 }, 6, 6},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f, cached, direct := newFile()
				test.amend(direct)
				w := f.Writer(0)
				if err := errors.Join(feed(w, 0, size, test.pause), w.Close()); err != nil {
					t.Fatal(err)
				}
				if !bytes.Equal(cached.data, content()) {
					t.Error("the file has the wrong bytes")
				}
				if got := direct.written.Load() >> 20; got < test.least || got > test.most {
					t.Errorf("%d MiB went directly, want %d to %d", got, test.least, test.most)
				}
				if ringsInUse.Load() != 0 {
					t.Error("a ring was not given back")
				}
			})
		})
	}
}

func TestSettleLeavesNoAcceptedByteBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, cached, _ := newFile()
		w := f.Writer(0)
		defer w.Close()
		const step = 5<<20 + 777
		for at := 0; at+step < size; at += step {
			if err := errors.Join(feed(w, at, at+step, 0), f.Flush()); err != nil {
				t.Fatal(err)
			}
			if !bytes.Equal(cached.data[:at+step], content()[:at+step]) {
				t.Fatalf("the first %d bytes are not in the file", at+step)
			}
		}
	})
}

func TestALostBlockIsNeverForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, cached, direct := newFile()
		cached.failFrom, direct.failFrom = 8<<20, 8<<20
		w := f.Writer(0)
		if err := feed(w, 0, 9<<20, 0); err != nil {
			t.Fatalf("the failure should come after the bytes were accepted: %v", err)
		}
		closeErr := w.Close()
		_, readErr := f.ReadAt(make([]byte, 1), 8<<20)
		for step, err := range map[string]error{"Close": closeErr, "Settle": f.Flush(), "ReadAt": readErr} {
			if !errors.Is(err, syscall.EIO) {
				t.Errorf("%s gave %v", step, err)
			}
		}
	})
}

func TestAReaderThatFollowsWritersGetsOnlyRightBytes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, cached, _ := newFile()
		defer f.Close()
		const border = 13<<20 + 99
		first, second := f.Writer(0), f.Writer(border)
		var others sync.WaitGroup
		others.Go(func() {
			if err := errors.Join(feed(second, border, size, 0), second.Close()); err != nil {
				t.Error(err)
			}
		})
		var got bytes.Buffer
		var waits int
		readUpTo := func(end int) {
			_, err := io.Copy(&got, io.NewSectionReader(f, int64(got.Len()), int64(end-got.Len())))
			if errors.Is(err, ErrPending) {
				waits++
			} else if err != nil {
				t.Fatal(err)
			}
		}
		for at := 0; at < border; at += 300_000 {
			end := min(at+300_000, border)
			if err := feed(first, at, end, 0); err != nil {
				t.Fatal(err)
			}
			readUpTo(end)
		}
		if err := first.Close(); err != nil {
			t.Fatal(err)
		}
		others.Wait()
		readUpTo(size)
		if !bytes.Equal(got.Bytes(), content()) || waits == 0 {
			t.Errorf("read %d bytes, which differ, after %d waits", got.Len(), waits)
		}
		if cached.read.Load() != cached.written.Load() {
			t.Errorf("%d bytes were read through the cache, but %d written so", cached.read.Load(), cached.written.Load())
		}
	})
}
