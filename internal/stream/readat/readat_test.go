package readat_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/internal/stream/readat"
	"github.com/fetch/fetch/internal/testkit/scripted"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/schemes"
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

var content = testfile.Random(1, 80*mib+123)

// v1 takes a while, so that reads which start together are in flight together.
func v1(ctx context.Context, req *schemes.Request) (*schemes.Response, error) {
	time.Sleep(time.Millisecond)
	resp, err := scripted.File{Content: content, Version: "1"}.Serve(ctx, req)
	resp.Steady = true
	return resp, err
}

type fixture struct {
	*readat.Reader
	t       *testing.T
	handler *scripted.Handler
}

func open(ctx context.Context, handler schemes.Handler, cache int64) (*readat.Reader, error) {
	u := scripted.URL("ftp://host/f")
	transfer := scripted.Dispatcher(handler).Transfer(u, &dispatch.Access{Home: u})
	return readat.Open(ctx, &stream.Source{Transfer: transfer, Blocks: new(stream.Blocks)}, cache)
}

// run gives use a reader with that cache, whose server follows the script.
func run(t *testing.T, name string, cache int64, use func(fixture), script ...scripted.Reply) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			handler := scripted.New(script...)
			r, err := open(t.Context(), handler, cache)
			if err != nil {
				t.Fatal(err)
			}
			use(fixture{r, t, handler})
		})
	})
}

func (f fixture) read(offset, length int) {
	got := make([]byte, length)
	n, err := f.ReadAt(got, int64(offset))
	if err != nil || !bytes.Equal(got[:n], content[offset:offset+length]) {
		f.t.Errorf("%d bytes at %d: got %d, %v, or the wrong ones", length, offset, n, err)
	}
}

// costsAtMost leaves out the request that opened the reader.
func (f fixture) costsAtMost(requests, size int) {
	f.t.Helper()
	made := f.handler.Requests()[1:]
	var moved int64
	for _, req := range made {
		moved += req.Length
	}
	f.t.Logf("%d requests moved %d KiB", len(made), moved/kib)
	if len(made) > requests || moved > int64(size) {
		f.t.Errorf("want at most %d requests and %d KiB", requests, size/kib)
	}
}

func TestLargeReadsAtOnceMoveLittleMoreThanTheyAskFor(t *testing.T) {
	for name, c := range map[string]struct {
		reads, length, start, stride int
		cache                        int64
	}{
		"side by side":         {reads: 8, length: 4 * mib, stride: 4 * mib},
		"apart":                {reads: 8, length: 4 * mib, stride: 9 * mib},
		"unaligned":            {reads: 8, length: 4*mib + 7, start: 12345, stride: 4*mib + 7},
		"each over the cache":  {reads: 4, length: 16 * mib, start: 1, stride: 19 * mib},
		"overlapping":          {reads: 16, length: 6 * mib, start: 5, stride: mib + 1},
		"barely large":         {reads: 40, length: 128 * kib, start: mib + 1, stride: 128 * kib},
		"barely large, apart":  {reads: 40, length: 128 * kib, start: mib + 1, stride: mib},
		"a megabyte each":      {reads: 9, length: mib, start: mib, stride: mib},
		"with the least cache": {reads: 8, length: 5 * mib, start: 77, stride: 3 * mib, cache: 1},
	} {
		run(t, name, c.cache, func(f fixture) {
			var readers sync.WaitGroup
			for i := range c.reads {
				readers.Go(func() { f.read(c.start+i*c.stride, c.length) })
				synctest.Wait()
			}
			readers.Wait()
			f.costsAtMost(c.reads*(c.length/(4*mib)+2), c.reads*c.length*5/4)
		}, v1)
	}
}

// Overlapping readers leave such a cache behind, in a pattern that depends on the scheduler.
func TestALargeReadMakesNoRequestForEachGapInTheCache(t *testing.T) {
	const pieces = 12
	run(t, "with small reads before it", 0, func(f fixture) {
		for i := range pieces {
			f.read(mib+100*kib+i*500*kib, 10)
		}
		f.read(mib, 6*mib)
		f.costsAtMost(pieces+3, pieces*32*kib+6*mib)
		f.read(mib, 6*mib)
		f.costsAtMost(pieces+3, pieces*32*kib+6*mib)
	}, v1)
}

func TestReadsOfTheSameBytesShareARequest(t *testing.T) {
	run(t, "with the least cache", 1, func(f fixture) {
		var readers sync.WaitGroup
		for range 8 {
			readers.Go(func() { f.read(mib, 4*mib) })
		}
		readers.Wait()
		f.costsAtMost(1, 4*mib)
	}, v1)
}

func TestEachColumnIsReadAhead(t *testing.T) {
	for name, c := range map[string]struct {
		columns, length, step int
		cache                 int64
		requestsEach          int
	}{
		"one":                   {columns: 1, length: 8 * mib, step: 4 * kib, requestsEach: 6},
		"four":                  {columns: 4, length: 8 * mib, step: 4 * kib, requestsEach: 8},
		"four, in odd steps":    {columns: 4, length: 8 * mib, step: 50_001, requestsEach: 8},
		"eight":                 {columns: 8, length: 8 * mib, step: 4 * kib, requestsEach: 11},
		"eight, with room":      {columns: 8, length: 8 * mib, step: 4 * kib, cache: 64 * mib, requestsEach: 6},
		"sixty":                 {columns: 60, length: mib, step: 4 * kib, requestsEach: 13},
		"four, in a tiny cache": {columns: 4, length: mib, step: 4 * kib, cache: 512 * kib, requestsEach: 14},
		"one, in large steps":   {columns: 1, length: 64 * mib, step: mib, requestsEach: 24},
	} {
		start := func(column int) int { return mib + 99 + column*(75*mib/c.columns) }
		check := func(f fixture) { f.costsAtMost(c.columns*c.requestsEach, c.columns*c.length*3/2) }
		run(t, name+" in turn", c.cache, func(f fixture) {
			for at := 0; at < c.length; at += c.step {
				for column := range c.columns {
					f.read(start(column)+at, c.step)
				}
			}
			check(f)
		}, v1)
		run(t, name+" at once", c.cache, func(f fixture) {
			var readers sync.WaitGroup
			for column := range c.columns {
				readers.Go(func() {
					for at := 0; at < c.length; at += c.step {
						f.read(start(column)+at, c.step)
					}
				})
			}
			readers.Wait()
			check(f)
		}, v1)
	}
}

func TestColumnsThatAreDoneLeaveTheCacheToTheNext(t *testing.T) {
	run(t, "thirty short ones, and a long one", 0, func(f fixture) {
		for column := range 30 {
			for at := 0; at < 100*kib; at += 4 * kib {
				f.read((column+1)*mib+at, 4*kib)
			}
		}
		for at := 40 * mib; at < 48*mib; at += 4 * kib {
			f.read(at, 4*kib)
		}
		f.costsAtMost(30*2+6, 16*mib)
	}, v1)
}

func TestColumnsMayAdvanceAtDifferentSpeeds(t *testing.T) {
	run(t, "from 512 bytes to 32 KiB a turn", 0, func(f fixture) {
		for turn := range 512 {
			for column, step := range []int{512, 2 * kib, 8 * kib, 32 * kib} {
				f.read(mib+column*10*mib+turn*step, step)
			}
		}
		f.costsAtMost(26, 28*mib)
	}, v1)
}

func TestTheEndIsFetchedWhole(t *testing.T) {
	run(t, "an index", 0, func(f fixture) {
		f.read(len(content)-8, 8)
		f.read(len(content)-100*kib, 90*kib)
		f.costsAtMost(1, 128*kib)
	}, v1)
}

func TestTheCacheHoldsAsMuchAsItIsTold(t *testing.T) {
	for name, c := range map[string]struct {
		cache int64
		moved int
	}{"default": {0, 32 * mib}, "enough": {17 * mib, 16 * mib}, "boundless": {math.MaxInt64, 16 * mib}} {
		run(t, name, c.cache, func(f fixture) {
			f.read(mib, 16*mib)
			f.read(mib, 16*mib)
			f.costsAtMost(8, c.moved)
		}, v1)
	}
}

func TestMemoryIsBoundedByTheCache(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	run(t, "after large and small reads", 2*mib, func(f fixture) {
		before := heap()
		f.read(0, 40*mib)
		for at := 0; at < 8*mib; at += 4 * kib {
			f.read(40*mib+at, 4*kib)
			f.read(60*mib+at, 4*kib)
		}
		if grown := heap() - before; grown > 3*mib {
			f.t.Errorf("the heap grew by %d KiB", grown/kib)
		}
		runtime.KeepAlive(f)
	}, v1)
}

func TestAnyMixOfReadsGivesTheRightBytes(t *testing.T) {
	for name, cache := range map[string]int64{"least": 1, "small": 100 * kib, "default": 0} {
		run(t, name, cache, func(f fixture) {
			var readers sync.WaitGroup
			for seed := range uint64(6) {
				readers.Go(func() {
					random, at := rand.New(rand.NewPCG(seed, 0)), 0
					for range 200 {
						length := random.IntN(1 << random.IntN(20))
						if at == 0 || at+length > len(content) || random.IntN(4) == 0 {
							at = len(content) - length - random.IntN(1<<random.IntN(24))
						}
						f.read(at, length)
						at += length
					}
				})
			}
			readers.Wait()
		}, v1)
	}
}

func TestTheEdges(t *testing.T) {
	size := int64(len(content))
	run(t, "of the resource", 0, func(f fixture) {
		for _, c := range []struct {
			offset    int64
			length, n int
			want      error
		}{
			{size - 5, 5, 5, nil}, {size - 5, 9, 5, io.EOF}, {size, 1, 0, io.EOF},
			{math.MaxInt64, 9, 0, io.EOF}, {7, 0, 0, nil}, {-1, 1, 0, fs.ErrInvalid},
		} {
			n, err := f.ReadAt(make([]byte, c.length), c.offset)
			if n != c.n || !errors.Is(err, c.want) {
				f.t.Errorf("%+v: got %d, %v", c, n, err)
			}
		}
	}, v1)
}

func TestAFailureReachesAllWhoWaitAndIsNotKept(t *testing.T) {
	for name, c := range map[string]struct {
		reply scripted.Reply
		want  error
	}{
		"refused":            {scripted.Fail(fs.ErrPermission), fs.ErrPermission},
		"changed":            {scripted.File{Content: content, Version: "2"}.Serve, schemes.ErrChanged},
		"changed on the way": {scripted.End(100*kib, schemes.ErrChanged, v1), schemes.ErrChanged},
	} {
		late := func(ctx context.Context, req *schemes.Request) (*schemes.Response, error) {
			time.Sleep(time.Second)
			return c.reply(ctx, req)
		}
		run(t, name, 0, func(f fixture) {
			var readers sync.WaitGroup
			for range 3 {
				readers.Go(func() {
					n, err := f.ReadAt(make([]byte, mib), mib)
					if n != 0 || !errors.Is(err, c.want) {
						f.t.Errorf("got %d, %v", n, err)
					}
				})
			}
			readers.Wait()
			f.read(mib, mib)
		}, v1, late, v1)
	}
}

func TestOpenNeedsRangesASizeAndAVersion(t *testing.T) {
	for name, file := range map[string]scripted.File{
		"no ranges":  {Content: content, Version: "1", NoRanges: true},
		"no size":    {Content: content, Version: "1", Size: -1},
		"no version": {Content: content},
	} {
		_, err := open(t.Context(), scripted.New(file.Serve), 0)
		if !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestCancellingEndsTheReadsInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		r, err := open(ctx, scripted.New(v1, scripted.Hang), 0)
		if err != nil {
			t.Fatal(err)
		}
		var readers sync.WaitGroup
		for i := range int64(12) {
			readers.Go(func() {
				_, err := r.ReadAt(make([]byte, mib), (1+i/2)*mib)
				if !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("got %v", err)
				}
			})
		}
		readers.Wait()
	})
}
