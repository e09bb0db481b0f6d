package archive

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"math"
	"os"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/spool"
)

const (
	creatorUnix, creatorMac = 3, 19

	// headerRoom covers a member's local header and trailer, without its name.
	headerRoom = 1 << 10
	maxFetch   = 4 << 20
)

// scratch is an empty file with random access.
type scratch interface {
	io.ReaderAt
	Fill(offset int64, content io.WriterTo) (int64, error)
}

// keepWhole reads the whole download into memory or a scratch file, for random access.
func (src *source) keepWhole() (whole io.ReaderAt, size int64, err error) {
	if src.info.Size >= 0 && src.info.Size <= smallZip {
		content, err := io.ReadAll(src.stream)
		return bytes.NewReader(content), int64(len(content)), err
	}
	if src.scratch == nil {
		if src.temporary, err = spool.New(); err != nil {
			return nil, 0, err
		}
		src.scratch = src.temporary
	}
	size, err = src.scratch.Fill(0, src.stream)
	if _, local := errors.AsType[*os.PathError](err); local {
		err = fault.Local(err)
	}
	return src.scratch, size, err
}

func (src *source) walkZip(visit func(*member) error) (err error) {
	w := new(window)
	if src.ranges != nil {
		w.source, w.size = src.ranges, src.info.Size
	} else if w.source, w.size, err = src.keepWhole(); err != nil {
		return err
	}
	reader, err := src.readDirectory(w)
	if err != nil {
		return err
	}
	opener := newZipOpener(reader, w)
	for _, file := range reader.File {
		if err := visit(zipMember(file, opener)); err != nil {
			return err
		}
	}
	return nil
}

func zipMember(file *zip.File, opener *zipOpener) *member {
	creator := file.CreatorVersion >> 8
	m := &member{
		name: zipName(file), mode: file.Mode(), modTime: zipTime(file),
		fingerprint: fingerprint{file.Name, file.Mode().Type(), file.CRC32, file.UncompressedSize64},
		size:        int64(min(file.UncompressedSize64, math.MaxInt64)),
		hasNoMode:   creator != creatorUnix && creator != creatorMac || file.Mode().Perm() == 0,
	}
	if strings.HasSuffix(m.name, "/") {
		m.mode |= os.ModeDir
	}
	// zip records the type of what it read, such as a pipe, beside the data. Some programs give a folder a size, but no CRC.
	holdsData := file.UncompressedSize64 > 0 && (file.CRC32 != 0 || !m.mode.IsDir())
	if holdsData && m.mode.Type() != os.ModeSymlink {
		m.mode &^= os.ModeType
	}
	m.open = func() (io.ReadCloser, error) { return opener.open(file) }
	m.target = func() (string, error) {
		content, err := m.open()
		if err != nil {
			return "", damaged(err)
		}
		defer content.Close()
		target, err := io.ReadAll(io.LimitReader(content, maxPath+1))
		return fromLegacy(string(target)), damaged(err)
	}
	return m
}

// window is a read buffer. It turns package zip's small reads into one large one
// for the directory, and one for each member.
type window struct {
	source      io.ReaderAt
	size, ahead int64
	offset      int64
	data        []byte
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
	}
	if n := copy(p, w.data[offset-w.offset:]); n < len(p) {
		return n, io.EOF
	}
	return len(p), nil
}
