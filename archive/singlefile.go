package archive

import (
	"path"
	"slices"
	"strings"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/base/filename"
	"github.com/fetch/fetch/uri"
)

var (
	codecSuffixes = []string{".gz", ".gzip", ".bgz", ".bz2", ".bzip2", ".xz", ".zst", ".zstd", ".lz4", ".lzma"}
	tarSuffixes   = []string{".tgz", ".tbz", ".tbz2", ".txz", ".tzst", ".tlz", ".tlz4"}
)

// singleFileName is the name of a compressed file's content, and what its suffix says of that.
type singleFileName struct {
	name string
	// saysFile and saysTar are both false if the suffix is unknown.
	saysFile, saysTar bool
}

// singleFileNameOf takes the name from the caller's URL, unless only the server's name has a known suffix.
func singleFileNameOf(given *uri.URL, info fetch.Info) singleFileName {
	segments := filename.Segments(given)
	own, servers := parseSingleFileName(segments[len(segments)-1]), parseSingleFileName(info.Name)
	if serversIsBetter := own.name == "" || servers.hasSuffix() && !own.hasSuffix(); serversIsBetter {
		return servers
	}
	return own
}

func (n singleFileName) hasSuffix() bool { return n.saysFile || n.saysTar }

func parseSingleFileName(name string) singleFileName {
	name = strings.ReplaceAll(name, "/", "_")
	suffix := strings.ToLower(path.Ext(name))
	stem := strings.TrimSuffix(name, path.Ext(name))
	switch {
	case strings.Trim(name, ".") == "":
		return singleFileName{}
	case strings.Trim(stem, ".") == "":
		return singleFileName{name: name}
	case slices.Contains(codecSuffixes, suffix):
		isTar := strings.EqualFold(path.Ext(stem), ".tar")
		return singleFileName{name: stem, saysFile: !isTar, saysTar: isTar}
	}
	return singleFileName{name: name, saysTar: slices.Contains(tarSuffixes, suffix)}
}
