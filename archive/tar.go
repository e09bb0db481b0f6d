package archive

import (
	"archive/tar"
	"bufio"
	"compress/bzip2"
	"errors"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

const (
	// maxWindow bounds the memory that a zstd frame can ask for.
	maxWindow = 512 << 20
	// maxPadding is how much may follow the last member.
	maxPadding = 64 << 20
)

func (src *source) walkTar(visit func(*member) error) error {
	plain, err := decompress(src.stream)
	if err != nil {
		return damaged(err)
	}
	defer plain.Close()
	reader := tar.NewReader(plain)
	for first := true; ; first = false {
		header, err := reader.Next()
		switch {
		case err == io.EOF: //nolint:errorlint // only a bare EOF is a clean end
			return checkTrailer(plain)
		case first && (errors.Is(err, tar.ErrHeader) || err == io.ErrUnexpectedEOF): //nolint:errorlint // a wrapped one is the transfer's
			return errNotArchive
		case err != nil && !errors.Is(err, tar.ErrInsecurePath): // the stage judges names
			return damaged(err)
		case header.Typeflag == tar.TypeXGlobalHeader:
			continue
		}
		err = visit(&member{
			name: header.Name, mode: header.FileInfo().Mode(), size: header.Size, modTime: header.ModTime,
			hardLink: header.Typeflag == tar.TypeLink,
			target:   func() (string, error) { return header.Linkname, nil },
			open:     func() (io.ReadCloser, error) { return io.NopCloser(reader), nil },
		})
		if err != nil {
			return err
		}
	}
}

// checkTrailer reads on to the codec's own checksum. Tape blocking may have
// put zeros after a gzip stream.
func checkTrailer(plain io.Reader) error {
	if _, err := io.Copy(io.Discard, io.LimitReader(plain, maxPadding)); !errors.Is(err, gzip.ErrHeader) {
		return damaged(err)
	}
	return nil
}

func decompress(r *bufio.Reader) (io.ReadCloser, error) {
	start, _ := r.Peek(10) // a short or failed stream shows when it is read
	switch magic := string(start); {
	case strings.HasPrefix(magic, "\x1f\x8b"):
		return gzip.NewReader(r)
	case strings.HasPrefix(magic, "BZh") && strings.HasSuffix(magic, "1AY&SY"):
		return io.NopCloser(bzip2.NewReader(r)), nil
	case strings.HasPrefix(magic, "\xfd7zXZ\x00"):
		plain, err := xz.NewReader(r)
		return io.NopCloser(plain), err
	case strings.HasPrefix(magic, "\x28\xb5\x2f\xfd"), strings.HasPrefix(magic, "\x50\x2a\x4d\x18"): // pzstd starts with the second
		plain, err := zstd.NewReader(r, zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		return plain.IOReadCloser(), nil
	}
	return io.NopCloser(r), nil
}
