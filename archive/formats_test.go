package archive_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/archive"
	"github.com/fetch/fetch/internal/testkit/testenv"
	"github.com/fetch/fetch/internal/testkit/testfile"
)

// entryOf returns one tar entry, with no end marker.
func entryOf(kind byte, name, content string) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	_ = w.WriteHeader(&tar.Header{Typeflag: kind, Name: name, Size: int64(len(content)), Mode: 0o755, Format: tar.FormatGNU})
	_, _ = io.WriteString(w, content)
	_ = w.Flush()
	return out.Bytes()
}

func zstdOf(content []byte) []byte {
	return compressed(content, func(w io.Writer) (*zstd.Encoder, error) { return zstd.NewWriter(w) })
}

func xzOf(content []byte, config xz.WriterConfig) []byte {
	config.DictCap = 4096
	return compressed(content, config.NewWriter)
}

// everyCodec returns compressed tars that hold top/a=hello.
func everyCodec() map[string][]byte {
	plain := tarOf("top/a=hello")
	bzipped, _ := os.ReadFile("testdata/a.tar.bz2")
	return map[string][]byte{
		"gz": gzipped(plain), "bz2": bzipped, "xz": xzOf(plain, xz.WriterConfig{BlockSize: 1024}), "zst": zstdOf(plain),
		"lz4": lz4Of(plain), "unchecked lz4": lz4Of(plain, lz4.ChecksumOption(false)), "lzma": lzmaOf(plain),
	}
}

func TestSolarisHeaderNamesTheNextEntry(t *testing.T) {
	dir, _ := extract(t, archive.Unpacker{}, slices.Concat(entryOf('X', "header", "18 path=long-name\n"), tarOf("long=1", "next=2")))
	testfile.Tree{"long-name": "1", "next": "2"}.Check(t, dir)
}

func TestWhatFollowsATarsEnd(t *testing.T) {
	one, two, data := tarOf("a=1"), tarOf("b=2"), testfile.Random(1, 50_000)
	for name, c := range map[string]struct {
		content []byte
		want    testfile.Tree
		err     error
	}{
		"an empty tar":          {content: tarOf()},
		"an empty record":       {content: make([]byte, 10240)},
		"a blank disk":          {content: make([]byte, 1<<20), err: errors.ErrUnsupported},
		"nothing":               {err: errors.ErrUnsupported},
		"only a continuation":   {content: slices.Concat(entryOf('M', "rest", "data"), tarOf()), err: errors.ErrUnsupported},
		"a disk image":          {content: slices.Concat(make([]byte, 32768), data), err: errors.ErrUnsupported},
		"zeros and a word":      {content: append(make([]byte, 1024), "word"...), err: errors.ErrUnsupported},
		"another tar":           {content: slices.Concat(one, make([]byte, 51200), two), want: testfile.Tree{"a": "1", "b": "2"}},
		"a signature":           {content: slices.Concat(one, data[:300]), want: testfile.Tree{"a": "1"}},
		"much data":             {content: slices.Concat(one, data), err: fetch.ErrChecksum},
		"a tar that is shifted": {content: slices.Concat(one, data[:3], two), err: fetch.ErrChecksum},
	} {
		t.Run(name, func(t *testing.T) {
			for _, content := range [][]byte{c.content, gzipped(c.content)} {
				dir, err := extract(t, archive.Unpacker{}, content)
				if !errors.Is(err, c.err) {
					t.Errorf("got %v", err)
				}
				c.want.Check(t, dir)
			}
		})
	}
}

func TestWhatFollowsACompressedStream(t *testing.T) {
	for codec, content := range everyCodec() {
		for _, tail := range []string{"", "\x00", "\n", "\x00\x00\x00", "abcd", strings.Repeat("\x00", 701), strings.Repeat("# signed\n", 40)} {
			dir, err := extract(t, archive.Unpacker{}, slices.Concat(content, []byte(tail)))
			if err != nil {
				t.Fatalf("%s with %.12q: %v", codec, tail, err)
			}
			testfile.Tree{"top/a": "hello"}.Check(t, dir)
		}
		for _, gap := range []int{0, 1, 4} {
			dir, _ := extract(t, archive.Unpacker{}, slices.Concat(content, make([]byte, gap), content, gzipped(tarOf("b=2"))))
			testfile.Tree{"top/a": "hello", "b": "2"}.Check(t, dir)
		}
	}
	_, err := extract(t, archive.Unpacker{}, slices.Concat(gzipped(entryOf(tar.TypeReg, "a", "1")), gzipped(tarOf("b=2"))[1:]))
	if !errors.Is(err, fetch.ErrChecksum) {
		t.Errorf("a damaged second stream gave %v", err)
	}
}

// listError lists content, which needs no disk.
func listError(t *testing.T, u archive.Unpacker, content []byte) (last error) {
	for _, err := range u.List(t.Context(), "data:;base64,"+base64.StdEncoding.EncodeToString(content)) {
		last = err
	}
	return last
}

func TestEveryCutOfACompressedTarFails(t *testing.T) {
	u := newUnpacker(t, archive.Unpacker{})
	for codec, content := range everyCodec() {
		for size := len(content); size >= 0; size -= testenv.Scale(11, 1) {
			if err := listError(t, u, content[:size]); (err == nil) != (size == len(content)) {
				t.Errorf("%s: %d of %d bytes gave %v", codec, size, len(content), err)
			}
		}
	}
}

func TestXZIsCheckedThroughout(t *testing.T) {
	u, plain := newUnpacker(t, archive.Unpacker{}), tarOf("a=1")
	configs := []xz.WriterConfig{{CheckSum: xz.CRC64}, {NoCheckSum: true}, {CheckSum: xz.CRC32}, {CheckSum: xz.SHA256}}
	for _, config := range testenv.Scale(configs[:1], configs) {
		content := xzOf(plain, config)
		if err := listError(t, u, content); err != nil {
			t.Errorf("%+v: %v", config, err)
		}
		const headers, indexAndFooter = 24, 24
		for at := range content {
			if at >= headers && at < len(content)-indexAndFooter-int(config.CheckSum) {
				continue // not every bit of the packed data matters
			}
			flipped := slices.Clone(content)
			flipped[at] ^= 1
			if listError(t, u, flipped) == nil {
				t.Errorf("%+v: byte %d of %d is not checked", config, at, len(content))
			}
		}
	}
}

// greedyXZ makes the last block ask for a dictionary of 384 MiB.
func greedyXZ(content []byte) []byte {
	header := content[bytes.LastIndex(content, []byte{2, 0, 0x21, 1}):]
	header[4] = 33
	binary.LittleEndian.PutUint32(header[8:], crc32.ChecksumIEEE(header[:8]))
	return content
}

// zipOfRecords returns a zip64 whose directory repeats one record, and whose end states another count.
func zipOfRecords(records int, stated uint64) []byte {
	one := zipWith(zip.FileHeader{Name: "x"}, nil)
	start, end := bytes.Index(one, []byte("PK\x01\x02")), bytes.Index(one, []byte("PK\x05\x06"))
	directory := bytes.Repeat(one[start:end], records)
	numbers, _ := binary.Append(nil, binary.LittleEndian, []uint64{44, 0, 0, stated, stated, uint64(len(directory)), uint64(start)})
	locator := binary.LittleEndian.AppendUint64([]byte("PK\x06\x07\x00\x00\x00\x00"), uint64(start+len(directory)))
	return slices.Concat(one[:start], directory, []byte("PK\x06\x06"), numbers[:12], numbers[16:], locator,
		[]byte("\x01\x00\x00\x00PK\x05\x06\x00\x00\x00\x00"+strings.Repeat("\xff", 12)+"\x00\x00"))
}

func TestMemoryIsRefusedBeforeItIsSpent(t *testing.T) {
	plain := tarOf("a=1")
	wideFrame := []byte("\x28\xb5\x2f\xfd\x00\xa0\x09\x00\x00x")
	oneSegment := []byte("\x28\xb5\x2f\xfd\xa0\x00\x00\x00\x40\x09\x00\x00x")
	inZip := zip.FileHeader{Name: "x", Method: zstd.ZipMethodWinZip, UncompressedSize64: 1 << 30}
	for name, content := range map[string][]byte{
		"the first xz block":       greedyXZ(xzOf(plain, xz.WriterConfig{})),
		"a later xz block":         greedyXZ(xzOf(plain, xz.WriterConfig{BlockSize: 1024})),
		"a later xz stream":        slices.Concat(xzOf(plain, xz.WriterConfig{}), greedyXZ(xzOf(plain, xz.WriterConfig{}))),
		"an LZMA dictionary":       greedyLZMA(lzmaOf(plain)),
		"LZMA in a zip":            zipWith(zip.FileHeader{Name: "x", Method: 14, UncompressedSize64: 1 << 30}, lzmaForZip(greedyLZMA(lzmaOf(plain)))),
		"xz in a zip":              zipWith(zip.FileHeader{Name: "x", Method: 95, UncompressedSize64: 1 << 30}, greedyXZ(xzOf(plain, xz.WriterConfig{}))),
		"a zstd window":            wideFrame,
		"a zstd segment":           oneSegment,
		"a zstd window in a zip":   zipWith(inZip, wideFrame),
		"a zstd segment in a zip":  zipWith(inZip, oneSegment),
		"many records":             zipOfRecords(200_000, 200_000),
		"more records than stated": zipOfRecords(3<<16+1, 1),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := extract(t, archive.Unpacker{MaxMembers: 10}, content)
		runtime.ReadMemStats(&after)
		if spent := (after.TotalAlloc - before.TotalAlloc) >> 20; !errors.Is(err, fetch.ErrTooLarge) || spent > 32 {
			t.Errorf("%s: got %v, for %d MiB", name, err, spent)
		}
	}
}

func TestAZipAtTheLimitOfMembers(t *testing.T) {
	u := newUnpacker(t, archive.Unpacker{MaxMembers: 10})
	if err := listError(t, u, zipOfRecords(10, 10)); err != nil {
		t.Error(err)
	}
}
