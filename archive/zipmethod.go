package archive

import (
	"archive/zip"
	"bufio"
	"cmp"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zstd"

	"github.com/fetch/fetch/internal/base/fault"
)

const (
	methodDeflate64 = 9
	methodBzip2     = 12
	methodLZMA      = 14
	methodOldZstd   = 20
	methodZstd      = 93
	methodXZ        = 95

	flagEncrypted = 1

	packedBufferSize = 32 << 10

	// maxZipWindow bounds the memory that a member's zstd frame can ask for.
	maxZipWindow = 128 << 20
)

var unsupportedMethods = map[uint16]string{
	1: "Shrink", 2: "Reduce", 3: "Reduce", 4: "Reduce", 5: "Reduce", 6: "Implode", 10: "DCL Implode", 16: "CMPSC",
	18: "TERSE", 19: "IBM LZ77", 94: "packMP3", 96: "WinZip JPEG", 97: "WavPack", 98: "PPMd",
}

// zipOpener opens the members of one zip.
type zipOpener struct {
	window *window
	xz     xzDecoders
	// mu is held while a member is being opened.
	mu sync.Mutex
	// file is the member that is being opened, which package zip does not pass to a decompressor.
	file *zip.File
}

func newZipOpener(reader *zip.Reader, w *window) *zipOpener {
	z := &zipOpener{window: w, xz: newXZDecoders()}
	for _, method := range []uint16{methodDeflate64, methodBzip2, methodLZMA, methodXZ} {
		reader.RegisterDecompressor(method, z.decompressor)
	}
	reader.RegisterDecompressor(zip.Deflate, openDeflate)
	pooledZstd := zstd.ZipDecompressor(zstd.WithDecoderMaxWindow(maxZipWindow))
	reader.RegisterDecompressor(methodZstd, pooledZstd)
	reader.RegisterDecompressor(methodOldZstd, pooledZstd)
	return z
}

// isIndependent reports a member that can be decoded beside others. The other methods may need megabytes for each.
func (z *zipOpener) isIndependent(file *zip.File) bool {
	return z.window.isBypassed && (file.Method == zip.Store || file.Method == zip.Deflate || file.Method == methodDeflate64)
}

func (z *zipOpener) open(file *zip.File) (io.ReadCloser, error) {
	if file.Flags&flagEncrypted != 0 {
		return nil, fault.New(errors.ErrUnsupported, "%s is encrypted, which is not supported", zipName(file))
	}
	z.mu.Lock()
	defer z.mu.Unlock()
	z.file = file
	z.window.ahead = int64(min(file.CompressedSize64, maxFetch)) + int64(len(file.Name)) + headerRoom
	content, err := file.Open()
	if errors.Is(err, zip.ErrAlgorithm) {
		method := cmp.Or(unsupportedMethods[file.Method], fmt.Sprintf("method %d", file.Method))
		return nil, fault.New(errors.ErrUnsupported, "%s is compressed by %s, which is not supported", zipName(file), method)
	}
	return content, err
}

func (z *zipOpener) decompressor(packed io.Reader) io.ReadCloser {
	plain, err := z.decode(bufio.NewReaderSize(packed, packedBufferSize), z.file)
	if err != nil {
		plain = failedReader{err}
	}
	if closer, ok := plain.(io.ReadCloser); ok {
		return closer
	}
	return io.NopCloser(plain)
}

func (z *zipOpener) decode(packed *bufio.Reader, file *zip.File) (io.Reader, error) {
	switch size := file.UncompressedSize64; {
	case size == 0 && file.CRC32 == 0: // writers differ on what an empty stream is
		return strings.NewReader(""), nil
	case file.Method == methodDeflate64:
		return newDeflate64(packed), nil
	case file.Method == methodLZMA:
		return openZipLZMA(packed, size)
	case file.Method == methodXZ:
		return newXZ(packed, size, z.xz)
	}
	return bzip2.NewReader(packed), nil
}

// inflater decodes Deflate faster than package zip does, and reads its input in larger parts.
type inflater struct {
	io.Reader
	packed *bufio.Reader
}

var inflaters = sync.Pool{New: func() any {
	packed := bufio.NewReaderSize(nil, packedBufferSize)
	return &inflater{flate.NewReader(packed), packed}
}}

func openDeflate(packed io.Reader) io.ReadCloser {
	f := inflaters.Get().(*inflater)
	f.packed.Reset(packed)
	_ = f.Reader.(flate.Resetter).Reset(f.packed, nil) // it never fails
	return f
}

// Close must be called only once.
func (f *inflater) Close() error {
	f.packed.Reset(nil)
	inflaters.Put(f)
	return nil
}

type failedReader struct{ err error }

func (r failedReader) Read([]byte) (int, error) { return 0, r.err }
