package archive

import (
	"archive/tar"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"strconv"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
)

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
