package archive

import (
	"archive/zip"
	"compress/bzip2"
	"errors"
	"io"
	"math"
	"os"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/fetch/fetch/internal/fault"
)

const (
	zipMagic, emptyZipMagic = "PK\x03\x04", "PK\x05\x06"

	methodBzip2             = 12
	creatorUnix, creatorMac = 3, 19
	flagEncrypted           = 1

	// headerRoom covers a member's local header and trailer, without its name.
	headerRoom = 1 << 10
	maxFetch   = 4 << 20
)

func isZip(magic []byte) bool { return string(magic) == zipMagic || string(magic) == emptyZipMagic }

func (src *source) walkStreamedZip(visit func(*member) error) error {
	spool := src.spool
	if spool == nil {
		var err error
		if spool, err = os.CreateTemp("", "fetch-zip-"); err != nil {
			return fault.Local(err)
		}
		defer os.Remove(spool.Name())
		defer spool.Close()
	}
	size, err := io.Copy(spool, src.stream)
	if _, local := errors.AsType[*os.PathError](err); local {
		return fault.Local(err)
	} else if err != nil {
		return err
	}
	return src.walkZip(&window{source: spool, size: size}, visit)
}

func (src *source) walkZip(w *window, visit func(*member) error) error {
	w.ahead = maxFetch // the directory runs to the end
	reader, err := zip.NewReader(w, w.size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // the stage judges names
		return damaged(err)
	}
	reader.RegisterDecompressor(zstd.ZipMethodWinZip, zstd.ZipDecompressor())
	reader.RegisterDecompressor(methodBzip2, func(r io.Reader) io.ReadCloser { return io.NopCloser(bzip2.NewReader(r)) })
	for _, file := range reader.File {
		if file.Flags&flagEncrypted != 0 {
			file.Method = math.MaxUint16
		}
		if err := visit(zipMember(file, w)); err != nil {
			return err
		}
	}
	return nil
}

func zipMember(file *zip.File, w *window) *member {
	creator := file.CreatorVersion >> 8
	m := &member{
		// Some Windows programs separate names by backslashes.
		name: strings.ReplaceAll(file.Name, `\`, "/"), mode: file.Mode(), modTime: file.Modified,
		size:      int64(min(file.UncompressedSize64, math.MaxInt64)),
		looseMode: creator != creatorUnix && creator != creatorMac || file.Mode().Perm() == 0,
	}
	if strings.HasSuffix(m.name, "/") {
		m.mode |= os.ModeDir
	}
	m.open = func() (io.ReadCloser, error) {
		w.ahead = int64(min(file.CompressedSize64, maxFetch)) + int64(len(file.Name)) + headerRoom
		content, err := file.Open()
		if errors.Is(err, zip.ErrAlgorithm) {
			return nil, fault.New(errors.ErrUnsupported, "%s is encrypted, or compressed by an unknown method", m.name)
		}
		return content, err
	}
	m.target = func() (string, error) {
		content, err := m.open()
		if err != nil {
			return "", damaged(err)
		}
		defer content.Close()
		target, err := io.ReadAll(io.LimitReader(content, maxPath+1))
		return string(target), damaged(err)
	}
	return m
}

// window turns package zip's small reads into one large one for the directory,
// and one for a member.
type window struct {
	source      io.ReaderAt
	size, ahead int64
	offset      int64
	data        []byte
	received    int64
}

func (w *window) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 || offset >= w.size {
		return 0, io.EOF
	}
	if end := min(offset+int64(len(p)), w.size); offset < w.offset || end > w.offset+int64(len(w.data)) {
		length := min(max(w.ahead, int64(len(p))), w.size-offset)
		w.offset, w.data = offset, append(w.data[:0], make([]byte, length)...)
		if _, err := w.source.ReadAt(w.data, offset); err != nil {
			w.data = nil
			return 0, err
		}
		w.received += length
	}
	if n := copy(p, w.data[offset-w.offset:]); n < len(p) {
		return n, io.EOF
	}
	return len(p), nil
}
