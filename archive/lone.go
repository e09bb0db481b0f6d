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

// loneName is what a compressed file's name says of its content.
type loneName struct {
	name string
	// With neither, the name has no suffix that is known.
	saysFile, saysTar bool
}

// loneNameOf goes by the caller's URL, unless only the server's name has a known suffix.
func loneNameOf(given *uri.URL, info fetch.Info) loneName {
	segments := filename.Segments(given)
	own, servers := parseLoneName(segments[len(segments)-1]), parseLoneName(info.Name)
	serversIsBetter := own.name == "" || servers.hasSuffix() && !own.hasSuffix()
	if serversIsBetter {
		return servers
	}
	return own
}

func (n loneName) hasSuffix() bool { return n.saysFile || n.saysTar }

func parseLoneName(name string) loneName {
	name = strings.ReplaceAll(name, "/", "_")
	suffix := strings.ToLower(path.Ext(name))
	stem := strings.TrimSuffix(name, path.Ext(name))
	switch {
	case strings.Trim(name, ".") == "":
		return loneName{}
	case strings.Trim(stem, ".") == "":
		return loneName{name: name}
	case slices.Contains(codecSuffixes, suffix):
		isTar := strings.EqualFold(path.Ext(stem), ".tar")
		return loneName{name: stem, saysFile: !isTar, saysTar: isTar}
	}
	return loneName{name: name, saysTar: slices.Contains(tarSuffixes, suffix)}
}
