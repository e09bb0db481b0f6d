package archive

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"strconv"
	"strings"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/base/fault"
)

const (
	blockSize     = 512
	endMarkerSize = 2 * blockSize
	// recordSize is the unit to which tar fills up an archive.
	recordSize = 20 * blockSize
	// tarPreview is how much of a stream is searched for the first header.
	tarPreview = 4 * recordSize
	// minPaddingLimit is how many zeros may follow, however low MaxSize is.
	minPaddingLimit = 64 << 20
)

var errDataAfterEnd = errors.New("data that is no tar follows its end marker")

// tarWalk reads one tar, or several that were concatenated.
type tarWalk struct {
	src   *source
	visit func(*member) error

	decoded          *counter
	plain            *bufio.Reader
	entries          tarEntries
	headers, padding int64
}

func (src *source) walkTar(content io.Reader, visit func(*member) error) error {
	w := &tarWalk{src: src, visit: visit, decoded: &counter{Reader: content}}
	w.plain = bufio.NewReaderSize(w.decoded, tarPreview)
	for {
		err := w.readEntries()
		if err != nil {
			return err
		}
		rest, err := w.skipPadding()
		if isDamaged := err != nil && !isEnd(err) && !errors.Is(err, errTrailingBytes); isDamaged {
			return damaged(err)
		}
		if !startsWithHeader(rest) {
			return w.checkTrailer(rest, errors.Is(err, errTrailingBytes))
		}
	}
}

// readEntries reads up to an end marker, or to the end if there is none.
func (w *tarWalk) readEntries() error {
	w.entries.reader = tar.NewReader(w.plain)
	for ; w.src.ctx.Err() == nil; w.headers++ {
		header, err := w.entries.reader.Next()
		badFirstHeader := w.headers == 0 && (errors.Is(err, tar.ErrHeader) || err == io.ErrUnexpectedEOF) //nolint:errorlint // a wrapped one is the transfer's
		switch {
		case isEnd(err):
			return nil
		case badFirstHeader:
			return errNotArchive
		case err != nil && !errors.Is(err, tar.ErrInsecurePath): // the stage checks names
			return damaged(err)
		}
		m, err := w.entries.member(header)
		if m != nil {
			err = w.visit(m)
		}
		if err != nil {
			return err
		}
	}
	return w.src.ctx.Err()
}

// skipPadding drops blocks of zeros, and peeks at more than a record of what
// follows. If there is less, the error says how the content ended.
func (w *tarWalk) skipPadding() ([]byte, error) {
	limit := max(w.src.maxSize, minPaddingLimit)
	for w.src.ctx.Err() == nil {
		rest, err := w.plain.Peek(2 * recordSize)
		zeros := leadingZeros(rest)
		if err != nil && zeros == len(rest) {
			return nil, err
		}
		if zeros < blockSize {
			return rest, err
		}
		skipped, _ := w.plain.Discard(zeros - zeros%blockSize)
		w.padding += int64(skipped)
		if w.padding > limit {
			return nil, fault.New(fetch.ErrTooLarge, "the zeros after the archive are over the limit of %d bytes", limit)
		}
	}
	return nil, w.src.ctx.Err()
}

// startsLikeTar reports whether start, which is up to tarPreview bytes, begins
// with a tar header. Empty tars may come before it.
func startsLikeTar(start []byte) bool {
	zeros := leadingZeros(start)
	return startsWithHeader(start[zeros-zeros%blockSize:])
}

func isEmptyTar(content []byte) bool {
	return leadingZeros(content) == len(content) && isEmptyTarSize(int64(len(content)))
}

func leadingZeros(data []byte) int { return len(data) - len(bytes.TrimLeft(data, "\x00")) }

func startsWithHeader(data []byte) bool {
	if len(data) < blockSize {
		return false
	}
	// Any other error is about what follows a header, which is not given here.
	_, err := tar.NewReader(bytes.NewReader(data[:blockSize])).Next()
	return !errors.Is(err, tar.ErrHeader)
}

// checkTrailer checks the bytes after the last end marker. Old programs fill the last record with
// rubbish, and some publishers append a signature. Anything more may be members that damage has cut off.
func (w *tarWalk) checkTrailer(rest []byte, hasTrailingBytes bool) error {
	isNoTar := w.headers == 0 && (len(rest) > 0 || !isEmptyTarSize(w.decoded.count))
	switch {
	case isNoTar:
		return errNotArchive // a disk image starts with zeros too
	case len(rest) > recordSize, bytes.Contains(rest, []byte("ustar")):
		return damaged(errDataAfterEnd)
	case hasTrailingBytes && w.src.hasMoreThan(recordSize):
		return damaged(errTrailingBytes)
	case len(rest) > 0, hasTrailingBytes:
		w.src.logger.WarnContext(w.src.ctx, "ignored the bytes that follow the archive")
	}
	return nil
}

// hasMoreThan reports whether more than n bytes of the download are still unread.
func (src *source) hasMoreThan(n int) bool {
	rest, _ := src.stream.Peek(n + 1) // the next read gets any error
	return len(rest) > n
}

func isEmptyTarSize(size int64) bool {
	return size >= endMarkerSize && size <= recordSize && size%blockSize == 0
}

// The types of entry that package tar has no name for.
const (
	typeGNUDumpDir, typeGNULabel, typeGNUContinuation           = 'D', 'V', 'M'
	typeSolarisACL, typeSolarisAttributes, typeSolarisExtension = 'A', 'E', 'X'
)

// maxExtension is package tar's own limit on an extended header.
const maxExtension = 1 << 20

// tarEntries turns the entries of a tar into members.
type tarEntries struct {
	reader *tar.Reader
	// extension is what a Solaris extended header said of the next entry.
	extension map[string]string
	// continues says that a pax header has marked the next entry as the rest of a file.
	continues bool
}

// member returns nil for an entry that is no member.
func (e *tarEntries) member(header *tar.Header) (*member, error) {
	if header.Typeflag == typeSolarisACL {
		return nil, nil // it may stand between an extended header and the entry that both describe
	}
	if header.Typeflag == typeGNULabel && header.Size == 0 {
		return nil, nil
	}
	extension := e.extension
	e.extension = nil
	if size, stated := extension["size"]; stated && size != strconv.FormatInt(header.Size, 10) {
		return nil, damaged(tar.ErrHeader)
	}
	m := &member{
		name: cmp.Or(extension["path"], header.Name), mode: header.FileInfo().Mode() &^ fs.ModeType,
		size: header.Size, modTime: header.ModTime,
		target: func() (string, error) { return cmp.Or(extension["linkpath"], header.Linkname), nil },
		open:   func() (io.ReadCloser, error) { return io.NopCloser(e.reader), nil },
	}
	switch header.Typeflag {
	case tar.TypeLink:
		m.hardLink = true
	case tar.TypeDir, typeGNUDumpDir:
		m.mode |= fs.ModeDir
	case tar.TypeSymlink:
		m.mode |= fs.ModeSymlink
	case tar.TypeChar, tar.TypeBlock, tar.TypeFifo:
		m.mode = header.FileInfo().Mode()
	case tar.TypeXGlobalHeader:
		e.continues = header.PAXRecords["GNU.volume.filename"] != ""
		return nil, nil
	case typeSolarisAttributes:
		return nil, nil
	case typeSolarisExtension:
		return nil, damaged(e.readExtension())
	default: // POSIX has a type that is not known taken for a file
		if m.size == 0 && strings.HasSuffix(m.name, "/") {
			m.mode |= fs.ModeDir
		}
	}
	if e.continues || header.Typeflag == typeGNUContinuation {
		e.continues = false
		m.open = func() (io.ReadCloser, error) {
			return nil, fault.New(errors.ErrUnsupported, "the member %s is the rest of a file that starts in another volume", m.name)
		}
	}
	return m, nil
}

// readExtension reads records of the form "length key=value\n".
func (e *tarEntries) readExtension() error {
	content, err := io.ReadAll(io.LimitReader(e.reader, maxExtension))
	if err != nil {
		return err
	}
	e.extension = map[string]string{}
	for rest := strings.TrimRight(string(content), "\x00"); rest != ""; {
		digits, _, _ := strings.Cut(rest, " ")
		length, err := strconv.Atoi(digits)
		if isValidLength := err == nil && length >= len(digits)+len(" \n") && length <= len(rest); !isValidLength {
			return tar.ErrHeader
		}
		key, value, _ := strings.Cut(rest[len(digits)+1:length-1], "=")
		e.extension[key] = value
		rest = rest[length:]
	}
	return nil
}
