package archive

import (
	"archive/tar"
	"cmp"
	"io"
	"io/fs"
	"strconv"
	"strings"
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
	src    *source
	reader *tar.Reader
	// extension is what a Solaris extended header said of the next entry.
	extension map[string]string
	// leftOut counts the entries that may have held data.
	leftOut int
}

// member returns nil for an entry that is no member.
func (e *tarEntries) member(header *tar.Header) (*member, error) {
	if header.Typeflag == typeSolarisACL {
		return nil, nil // it may stand between an extended header and the entry that both describe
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
	case tar.TypeReg, tar.TypeCont, tar.TypeGNUSparse:
		if m.size == 0 && strings.HasSuffix(m.name, "/") {
			m.mode |= fs.ModeDir
		}
	case tar.TypeLink:
		m.hardLink = true
	case tar.TypeDir, typeGNUDumpDir:
		m.mode |= fs.ModeDir
	case tar.TypeSymlink:
		m.mode |= fs.ModeSymlink
	case tar.TypeChar, tar.TypeBlock, tar.TypeFifo:
		m.mode = header.FileInfo().Mode()
	case tar.TypeXGlobalHeader, typeGNULabel, typeSolarisAttributes:
		return nil, nil
	case typeSolarisExtension:
		return nil, damaged(e.readExtension())
	case typeGNUContinuation:
		return nil, e.leaveOut(m, "the rest of a file that starts in another volume")
	default:
		return nil, e.leaveOut(m, "an entry of an unknown type")
	}
	return m, nil
}

func (e *tarEntries) leaveOut(m *member, what string) error {
	e.src.logger.WarnContext(e.src.ctx, "left out "+what, "member", m.name)
	e.leftOut++
	return e.src.count()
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
		if err != nil || length < len(digits)+len(" \n") || length > len(rest) {
			return tar.ErrHeader
		}
		key, value, _ := strings.Cut(rest[len(digits)+1:length-1], "=")
		e.extension[key] = value
		rest = rest[length:]
	}
	return nil
}
