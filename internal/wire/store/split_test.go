package store

import (
	"errors"
	"io"
	"testing"
	"testing/iotest"

	"github.com/fetch/fetch/schemes"
)

func TestPartsOfAKnownSizeAreAsSmallAsTheCountAllows(t *testing.T) {
	const maxParts = 10_000
	for size, want := range map[int64]int64{
		0: minPart, maxParts * minPart: minPart, maxParts*minPart + 1: 9 << 20, 5 << 40: 525 << 20, maxParts * maxPart: maxPart,
	} {
		s, err := newSplitter(blank{}, size, Sizing{MaxParts: maxParts})
		if err != nil || s.partSize() != want {
			t.Errorf("%d bytes: got %v; want parts of %d", size, err, want)
		}
	}
	if _, err := newSplitter(blank{}, maxParts*maxPart+1, Sizing{MaxParts: maxParts}); !errors.Is(err, schemes.ErrTooLarge) {
		t.Errorf("got %v for a size over the limit", err)
	}
}

func TestPartsOfAnUnknownSizeGrowToHoldTerabytes(t *testing.T) {
	const gcsUnit = 256 << 10
	for _, maxParts := range []int{10_000, 50_000} {
		s := splitter{length: -1, Sizing: Sizing{MaxParts: maxParts}.withDefaults()}
		var total int64
		for ; s.count < maxParts; s.count++ {
			size := s.partSize()
			if size < minPart || size > maxPart || size%gcsUnit != 0 || s.count < 1000 && size != minPart {
				t.Fatalf("part %d has %d bytes", s.count+1, size)
			}
			total += size
		}
		if total < 3<<40 {
			t.Errorf("%d parts hold only %d bytes", maxParts, total)
		}
	}
}

func TestTheCountOfPartsIsALimit(t *testing.T) {
	s, _ := newSplitter(blank{}, -1, Sizing{MaxParts: 1})
	if part, err := s.next(nil); err != nil || part.IsLast {
		t.Fatalf("got %v, and IsLast is %t", err, part.IsLast)
	}
	if _, err := s.next(nil); !errors.Is(err, schemes.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func TestOnlyACleanEndMakesALastPart(t *testing.T) {
	for _, size := range []int64{0, 1, minPart} {
		for _, end := range []error{io.EOF, io.ErrUnexpectedEOF, errors.Join(io.EOF)} {
			s, _ := newSplitter(io.MultiReader(io.LimitReader(blank{}, size), iotest.ErrReader(end)), -1, Sizing{MaxParts: 10})
			part, err := s.next(nil)
			isClean := end == io.EOF //nolint:errorlint // a wrapped one is not
			if part.IsLast != isClean || (err == nil) != isClean || isClean && int64(len(part.Data)) != size {
				t.Errorf("%d bytes and %#v: got %d bytes and %v", size, end, len(part.Data), err)
			}
		}
	}
}

func TestASmallSourceTakesASmallBuffer(t *testing.T) {
	for _, length := range []int64{100, -1} {
		s, _ := newSplitter(io.LimitReader(blank{}, 100), length, Sizing{MaxParts: 10})
		if part, err := s.next(nil); err != nil || cap(part.Data) > 4096 {
			t.Errorf("got %v and a buffer of %d bytes", err, cap(part.Data))
		}
	}
}

func TestPartsHaveTheSizeThatIsAskedFor(t *testing.T) {
	for _, c := range []struct{ size, length, want int64 }{
		{5 << 20, 1 << 30, 5 << 20}, {5 << 20, 100 << 30, 11 << 20}, {5 << 30, 40 << 40, 5 << 30}, {5 << 30, -1, 5 << 30},
	} {
		s, err := newSplitter(blank{}, c.length, Sizing{MaxParts: 10_000, Size: c.size})
		if err != nil || s.partSize() != c.want {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestAShortStreamTakesRoomForLittleMoreThanItself(t *testing.T) {
	for _, size := range []int64{4, 300 << 10, 1 << 20} {
		s, err := newSplitter(io.LimitReader(blank{}, size), -1, Sizing{MaxParts: 10_000})
		if err != nil {
			t.Fatal(err)
		}
		if part, err := s.next(nil); err != nil || int64(len(part.Data)) != size || int64(cap(part.Data)) > 2*size+1024 {
			t.Errorf("%d bytes: got %d in room for %d, and %v", size, len(part.Data), cap(part.Data), err)
		}
	}
}
