package archive

import (
	"archive/zip"
	"bytes"
	"errors"
	"hash/crc32"
	"io"
	"math"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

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
	w.isBypassed = src.ranges == nil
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
	m.isIndependent = opener.isIndependent(file)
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
	// isBypassed sends each read straight to the source, which makes the window safe for concurrent use.
	isBypassed bool
}

func (w *window) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 || offset >= w.size {
		return 0, io.EOF
	}
	if w.isBypassed {
		return w.source.ReadAt(p, offset)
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

const (
	flagUTF8         = 1 << 11
	fieldUnicodePath = 0x7075
)

// zipName returns a member's name, in UTF-8 and with slashes.
func zipName(file *zip.File) string {
	name := file.Name
	if file.Flags&flagUTF8 == 0 {
		name = unicodePath(file)
		if name == "" {
			name = fromLegacy(file.Name)
		}
	}
	// Some Windows programs separate names by backslashes.
	return strings.ReplaceAll(name, `\`, "/")
}

// fromLegacy reads code page 437, unless the text is UTF-8, which many programs do not flag.
func fromLegacy(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	decoded, _ := charmap.CodePage437.NewDecoder().String(text) // every byte has a meaning
	return decoded
}

// unicodePath returns the name in Info-ZIP's field, if there is one. Its CRC
// shows whether a program that ignores the field has renamed the member since.
func unicodePath(file *zip.File) string {
	const version = 1
	start := little.AppendUint32([]byte{version}, crc32.ChecksumIEEE([]byte(file.Name)))
	name, current := strings.CutPrefix(string(extraField(file.Extra, fieldUnicodePath)), string(start))
	if !current || !utf8.ValidString(name) {
		return ""
	}
	return name
}

func extraField(extra []byte, want uint16) []byte {
	for len(extra) >= 4 {
		id, size := little.Uint16(extra), int(little.Uint16(extra[2:]))
		extra = extra[4:]
		if size > len(extra) {
			break
		}
		if id == want {
			return extra[:size]
		}
		extra = extra[size:]
	}
	return nil
}

// zipTime reads a DOS time as local. Package zip reports one in UTC, and reports
// an extended timestamp in UTC only if there is no DOS time beside it.
func zipTime(file *zip.File) time.Time {
	t := file.Modified
	hasDOSTime := file.ModifiedDate != 0 || file.ModifiedTime != 0
	if t.Location() != time.UTC || !hasDOSTime {
		return t
	}
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), 0, time.Local)
}
