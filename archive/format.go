package archive

import (
	"bufio"
	"bytes"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/base/filemode"
	"github.com/fetch/fetch/internal/base/filename"
	"github.com/fetch/fetch/uri"
)

// format is what an archive's first bytes say that it is.
type format int

const (
	// formatOther may still be a zip that follows a program, which only its end can show.
	formatOther format = iota
	formatZip
	// formatEmptyZip starts with its end record.
	formatEmptyZip
	formatTar
	formatCompressed
)

const (
	zipMagic = "PK\x03\x04"
	// splitZipMagic also starts a zip that was to be split, but fitted in one part.
	splitZipMagic = "PK\x07\x08"
	ustarMagicAt  = 257
)

// unsupportedFormats are known by their magic, so that they can be named.
var unsupportedFormats = []struct{ magic, name string }{
	{"7z\xbc\xaf\x27\x1c", "7z"},
	{"Rar!\x1a\x07", "RAR"},
	{"LZIP", "lzip"},
	{"\x1f\x9d", "compress (.Z)"},
	{"\x1f\x1e", "pack (.z)"},
	{"\x89LZO\x00", "lzop"},
	{"LRZI", "lrzip"},
	{"BZ3v1", "bzip3"},
	{"\xff\x06\x00\x00sNaPpY", "Snappy"},
	{"MSCF\x00", "Cabinet"},
	{"MSWIM\x00", "WIM"},
	{"!<arch>\n", "ar (.deb, .a)"},
	{"\xed\xab\xee\xdb", "RPM"},
	{"07070", "cpio"},
	{"\xc7\x71", "cpio"},
	{"xar!", "xar (.pkg)"},
	{"hsqs", "SquashFS"},
	{"age-encryption.org/", "age encryption"},
	{"Salted__", "OpenSSL encryption"},
	{"-----BEGIN PGP MESSAGE", "OpenPGP encryption"},
}

// isZip reports an archive that is read from its end.
func (src *source) isZip() bool { return src.format != formatTar && src.format != formatCompressed }

// sniff reads the first bytes to set src.format, and sets src.stream to a reader that starts with them.
func (src *source) sniff() error {
	// Filling a buffer would draw more of a download that may not be needed.
	start, err := io.ReadAll(io.LimitReader(src.counter, blockSize))
	if err == nil && leadingZeros(start) == blockSize {
		var more []byte
		more, err = io.ReadAll(io.LimitReader(src.counter, tarPreview-blockSize))
		start = append(start, more...)
	}
	if err != nil {
		return err
	}
	src.stream = bufio.NewReaderSize(io.MultiReader(bytes.NewReader(start), src.counter), bufferSize)
	src.format, err = formatOf(start)
	return err
}

func formatOf(start []byte) (format, error) {
	has := func(magic string) bool { return bytes.HasPrefix(start, []byte(magic)) }
	switch {
	case startsLikeTar(start), isEmptyTar(start): // first, since a member's name may look like any magic
		return formatTar, nil
	case has(zipMagic), has(splitZipMagic):
		return formatZip, nil
	case has(zipEndMagic):
		return formatEmptyZip, nil
	case codecOf(start, nil) != nil:
		return formatCompressed, nil
	case hasUstarMagic(start): // damaged, and not to be taken for a zip that it holds
		return formatTar, nil
	}
	for _, lacking := range unsupportedFormats {
		if has(lacking.magic) {
			return formatOther, errUnsupported("the %s format", lacking.name)
		}
	}
	return formatOther, nil
}

// hasUstarMagic recognises a tar even when its first header is damaged.
func hasUstarMagic(start []byte) bool {
	return bytes.HasPrefix(start[min(ustarMagicAt, len(start)):], []byte("ustar"))
}

// walkCompressed visits the members of a compressed tar, or else the one compressed file.
func (src *source) walkCompressed(visit func(*member) error) error {
	joined := &streams{in: src.stream, xz: newXZDecoders()}
	defer joined.closeCurrent()
	decoded, stop := readAhead(joined)
	defer stop()
	err := src.walkDecoded(bufio.NewReaderSize(decoded, tarPreview), visit)
	if !mustReadToEnd(err) {
		src.resource.Close() // the decoder may be waiting for the server
	}
	return err
}

func (src *source) walkDecoded(content *bufio.Reader, visit func(*member) error) error {
	start, err := content.Peek(tarPreview) // the next read repeats an error
	switch {
	case startsLikeTar(start), hasUstarMagic(start), isEmptyTar(start) && !src.lone.saysFile:
		return src.walkTar(content, visit)
	case err != nil && !isEnd(err):
		return damaged(err)
	case src.lone.saysTar:
		return errNotTar
	case src.lone.name == "":
		return errNameless
	}
	return visit(&member{
		name: src.lone.name, size: -1, modTime: src.info.ModTime, mode: filemode.OfCopy(src.info.URL, src.info.Mode, nil) & filemode.File,
		open: func() (io.ReadCloser, error) { return io.NopCloser(content), nil },
	})
}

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
