package sftp

import (
	"errors"
	"io/fs"
	"path"
)

// kind is whether a name is a file or a folder, as far as that can be known without reading it. A read would use
// up a file on a gateway that hands it out only once.
type kind int

const (
	aFile kind = iota
	aFolder
	// unlistable is a file, known as one because the server refused to list it.
	unlistable
	// unclear may be either, since some gateways list a file as an empty folder or as itself. It is treated as a file.
	// If that is wrong, reading it fails, so nothing is silently skipped.
	unclear
)

// probe finds a name's kind from stat, which may be nil, or else by trying to list it.
func (s *session) probe(name string, stat fs.FileInfo) (kind, error) {
	if stat != nil && hasType(stat) {
		return kindOfListed(name, stat, nil), nil
	}
	entries, err := s.readDir(name)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return aFile, nil
	case isRefusal(err):
		return unlistable, nil
	case err != nil:
		return aFile, err
	}
	return kindOfListed(name, stat, entries), nil
}

// kindOf is probe without the error. A lost connection shows at the next request.
func (s *session) kindOf(name string, stat fs.FileInfo) kind {
	k, _ := s.probe(name, stat)
	return k
}

// kindOfListed decides a name's kind from its attributes, which may be nil, and the entries that listing it gave.
func kindOfListed(name string, stat fs.FileInfo, entries []fs.FileInfo) kind {
	switch {
	case stat != nil && stat.IsDir():
		return aFolder
	case stat != nil && hasType(stat):
		return aFile
	case stat == nil && len(entries) == 0: // a gateway to object storage lists any missing name as empty
		return aFile
	case len(entries) == 0:
		return unclear
	}
	first := entries[0]
	hasOnlyNamesake := len(entries) == 1 && first.Name() == path.Base(name) && !first.IsDir()
	sizeAgrees := stat == nil || stat.Size() == first.Size()
	if hasOnlyNamesake && sizeAgrees {
		return unclear
	}
	return aFolder
}

// asFolder is a folder that the server did not mark as one.
type asFolder struct{ fs.FileInfo }

func (f asFolder) IsDir() bool { return true }

func (f asFolder) Mode() fs.FileMode { return f.FileInfo.Mode() | fs.ModeDir }
