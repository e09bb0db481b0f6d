package archive

import (
	"bufio"
	"bytes"
	"io"
	"runtime"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/ulikunitz/xz"

	"github.com/fetch/fetch/internal/testkit/testfile"
)

func packXZ(content []byte, config xz.WriterConfig) []byte {
	var packed bytes.Buffer
	w, _ := config.NewWriter(&packed)
	_, _ = w.Write(content)
	w.Close()
	return packed.Bytes()
}

func TestXZBlocksWaitForMemoryAndEndOnClose(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(64))
	for dictionary, want := range map[int]int{4096: maxDecoders, 2 << 20: 4, 8 << 20: 2, 12 << 20: 1} {
		packed := packXZ(make([]byte, 1000), xz.WriterConfig{DictCap: dictionary, BlockSize: 100})
		synctest.Test(t, func(t *testing.T) {
			plain, _ := newXZ(bytes.NewReader(packed), unknownSize, newXZDecoders())
			x := plain.(*xzReader)
			defer x.Close()
			if synctest.Wait(); len(x.blocks) != want {
				t.Errorf("a dictionary of %d: %d blocks were started", dictionary, len(x.blocks))
			}
		})
	}
}

func TestXZBlocksThatExceedTheSharedMemory(t *testing.T) {
	const block = sharedPlain + 1<<20
	want := bytes.Repeat(testfile.Random(1, 1000), 2*block/1000+100)
	packed := packXZ(want, xz.WriterConfig{DictCap: 4096, BlockSize: block})
	synctest.Test(t, func(t *testing.T) {
		plain, _ := newXZ(bytes.NewReader(packed), unknownSize, newXZDecoders())
		defer plain.(io.Closer).Close()
		synctest.Wait() // until the memory is used up
		if got, err := io.ReadAll(plain); err != nil || !bytes.Equal(got, want) {
			t.Errorf("got %d bytes, %v", len(got), err)
		}
	})
}

func TestXZStreamsShareADictionary(t *testing.T) {
	const dictionary, count = 8 << 20, 20
	packed := bytes.Repeat(packXZ([]byte("x"), xz.WriterConfig{DictCap: dictionary}), count)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	got, err := io.ReadAll(&streams{in: bufio.NewReader(bytes.NewReader(packed)), xz: newXZDecoders()})
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; err != nil || len(got) != count || allocated > count/2*dictionary {
		t.Errorf("got %d bytes, %v, and allocated %d", len(got), err, allocated)
	}
}

// FuzzXZ checks that what is decoded does not depend on how the input arrives.
func FuzzXZ(f *testing.F) {
	content := append(bytes.Repeat([]byte("some text, "), 100), testfile.Random(1, 300)...)
	f.Add(packXZ(content, xz.WriterConfig{DictCap: 4096, BlockSize: 600}))
	f.Add(packXZ(content, xz.WriterConfig{DictCap: 4096, NoCheckSum: true}))
	f.Fuzz(func(t *testing.T, packed []byte) {
		decode := func(r io.Reader) ([]byte, bool) {
			const limit = 1 << 20
			plain, err := newXZ(r, limit, newXZDecoders())
			if err != nil {
				return nil, false
			}
			defer plain.(io.Closer).Close()
			got, err := io.ReadAll(io.LimitReader(plain, limit))
			return got, err == nil
		}
		whole, isValid := decode(bytes.NewReader(packed))
		if inBytes, isAlsoValid := decode(iotest.OneByteReader(bytes.NewReader(packed))); !bytes.Equal(whole, inBytes) || isValid != isAlsoValid {
			t.Errorf("got %d bytes, %t and then %d, %t", len(whole), isValid, len(inBytes), isAlsoValid)
		}
	})
}
