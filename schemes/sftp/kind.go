package sftp

import (
	"errors"
	"io/fs"
	"path"
)

// kind is what can be told of a name without reading it, which would use up a
// file on a gateway that hands it out once.
type kind int

const (
	aFile kind = iota
	aFolder
	// unlistable is a file, known by the server's word that it is no folder.
	unlistable
	// unclear is taken for a file, since some gateways list one as an empty folder
	// or as itself. If that is wrong its reading fails, and nothing is passed over.
	unclear
)

// probe goes by stat, which may be nil, or else tries to list name.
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

// kindOf leaves a lost connection to show at the next request.
func (s *session) kindOf(name string, stat fs.FileInfo) kind {
	k, _ := s.probe(name, stat)
	return k
}

func kindOfListed(name string, stat fs.FileInfo, entries []fs.FileInfo) kind {
	switch {
	case stat != nil && stat.IsDir():
		return aFolder
	case stat != nil && hasType(stat):
		return aFile
	case stat == nil && len(entries) == 0: // a gateway to an object store lists so any name that it lacks
		return aFile
	case len(entries) == 0:
		return unclear
	}
	first := entries[0]
	isItself := len(entries) == 1 && first.Name() == path.Base(name) && !first.IsDir() && (stat == nil || stat.Size() == first.Size())
	if isItself {
		return unclear
	}
	return aFolder
}

// asFolder is a folder that the server did not mark as one.
type asFolder struct{ fs.FileInfo }

func (f asFolder) IsDir() bool { return true }

func (f asFolder) Mode() fs.FileMode { return f.FileInfo.Mode() | fs.ModeDir }
