package htmlpage

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/lazyregexp"
	"github.com/fetch/fetch/internal/format/textfile"
	"github.com/fetch/fetch/schemes"
)

const (
	// maxSniffed is how much of a page is searched for its title.
	maxSniffed  = 64 << 10
	maxPreamble = 1 << 10
	// pageOpeners are the bytes with which a tag, a space or a byte order mark starts.
	pageOpeners   = "< \t\r\n\f\xef\xfe\xff"
	maxShownTitle = 120
)

// Extensions, each between spaces.
const (
	pageExtensions   = " .htm .html .shtml .xhtml "
	packedExtensions = " .bgz .gz .gzip .tgz "
	// Files of these kinds are sometimes valid HTML, so they are refused only if the media type says HTML too.
	looseExtensions = " .doc .kml .md .rdf .svg .txt .xls .xml "
	dataExtensions  = " .7z .aac .apk .appimage .arrow .avi .avro .bam .bcf .bed .bin .bmp .br .bz2 .cab .ckpt .cram .crate .crt .csv" +
		" .dat .db .deb .dll .dmg .docx .dump .egg .epub .exe .fa .fasta .fastq .feather .fits .flac .fq .gem .geojson .gff .gguf .gif" +
		" .gpg .gpkg .grb .grb2 .grib .grib2 .gtf .gz .h5 .hdf .hdf5 .he5 .img .ipynb .iso .jar .jpeg .jpg .json .jsonl .las .laz .lz .lz4" +
		" .lzma .m4a .mat .mkv .mov .mp3 .mp4 .msi .nc .nc4 .ndjson .nii .npy .npz .nupkg .odp .ods .odt .ogg .onnx .orc .ova .parquet" +
		" .pb .pbf .pdf .pem .pickle .pkg .pkl .png .pptx .ps1 .pt .pth .qcow2 .rar .rda .rdata .rds .rpm .run .safetensors .sh .shp .sig" +
		" .sql .sqlite .tar .tbz .tbz2 .tflite .tfrecord .tgz .tif .tiff .toml .tsv .txz .vcf .vmdk .war .wasm .wav .webm .webp .whl" +
		" .xlsx .xz .yaml .yml .z .zip .zst" +
		" .001 .accdb .aif .arff .asc .bai .bgz .bigwig .bw .cdf .cpio .dbf .dcm .dta .flv .fna .gpx .gzip .h5ad .hdf4 .heic .joblib .keras" +
		" .kmz .loom .m4v .mbtiles .md5 .mdb .mpg .netcdf .opus .pcap .ply .pmtiles .por .ppt .psd .pub .raw .sam .sas7bdat .sav .sha1" +
		" .sha256 .sha512 .sif .snap .sqlite3 .sra .stl .tab .torrent .ttf .tzst .vdi .vhd .vhdx .vsix .warc .wim .wmv .woff2 .xlsb .xlsm .xpt "
)

// Guard refuses a page, such as a login or a bot check, that a server sends in place of data.
type Guard struct {
	// IsOn says that its owner is to use it.
	IsOn bool
	// Name is that under which the file will be saved. If it is a page's, any page is accepted.
	Name, NameInURL string
	// Replaced, if not nil, opens the file that the response would replace. It
	// is called only for a response that looks like a page.
	Replaced func() (io.ReadCloser, error)
	// ListedSize, if not 0, is the exact size that a listing gives. A response of that size
	// is the listed file, whatever it replaces.
	ListedSize int64
}

// IsPageName reports a name such as index.html.
func IsPageName(name string) bool { return hasExtension(name, pageExtensions) }

func hasExtension(name, extensions string) bool {
	extension := path.Ext(name)
	return extension != "" && strings.Contains(extensions, " "+strings.ToLower(extension)+" ")
}

// Check returns an error if body is an HTML page where data was expected. It reads
// as little as it can, and ignores a failure to read.
func (g *Guard) Check(info schemes.Info, body io.Reader) error {
	labelled := strings.Contains(strings.ToLower(info.MediaType), "html")
	names := slices.Compact([]string{g.Name, g.NameInURL, info.Name})
	named := func(extensions string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return hasExtension(name, extensions) })
	}
	wantsPage := IsPageName(g.Name)
	strict := named(dataExtensions)
	promisesData := strict || labelled && named(looseExtensions)
	isListed := g.ListedSize > 0 && g.ListedSize == info.Size
	replaces := g.Replaced != nil && !isListed
	if needsCheck := info.Header != nil && !wantsPage && (promisesData || replaces); !needsCheck {
		return nil
	}
	if isEmptyPage := labelled && strict && info.Size == 0; isEmptyPage {
		return errPage(info, "")
	}
	first := make([]byte, 1)
	n, _ := io.ReadFull(body, first)
	plain := !labelled && info.Header.Get("Content-Encoding") == ""
	if cannotBePage := n == 0 || plain && strings.IndexByte(pageOpeners, first[0]) < 0; cannotBePage { // as for nearly every file
		return nil
	}
	body = io.MultiReader(bytes.NewReader(first), body)
	if labelled || !named(packedExtensions) {
		body = decodeIfPacked(body, info.Header.Get("Content-Encoding"))
	}
	kind, title := readStart(textfile.Decode(body), labelled)
	switch {
	case kind == plainData, kind == markup && !labelled: // mere markup counts only if its media type is HTML
		return nil
	case strict, promisesData && kind == document, replaces && g.replacedKind() < kind:
		return errPage(info, title)
	}
	return nil
}

// contentKind says how much content looks like a page. A later kind may not replace an earlier one.
type contentKind int

const (
	plainData contentKind = iota
	// markup opens with an element that HTML has, as XML may too.
	markup
	document
)

// replacedKind classifies the file that would be replaced. An unreadable one
// counts as data, and an empty one as a document, since it holds nothing to lose.
func (g *Guard) replacedKind() contentKind {
	file, err := g.Replaced()
	if err != nil {
		return plainData
	}
	defer file.Close()
	content := bufio.NewReader(file)
	if _, err := content.Peek(1); errors.Is(err, io.EOF) {
		return document
	}
	// A page that its server compressed unasked was saved so.
	unpacked := decodeIfPacked(content, "gzip")
	kind, _ := readStart(textfile.Decode(unpacked), true)
	return kind
}

// decodeIfPacked decompresses body if it has a coding. It checks the magic too, as
// the body may have been decoded already.
func decodeIfPacked(body io.Reader, coding string) io.Reader {
	buffered := bufio.NewReader(body)
	if coding == "" {
		return buffered
	}
	var plain io.Reader = buffered
	var err error
	switch magic, _ := buffered.Peek(2); {
	case string(magic) == "\x1f\x8b":
		plain, err = gzip.NewReader(buffered)
	case strings.EqualFold(coding, "deflate") && bytes.HasPrefix(magic, []byte("x")):
		plain, err = zlib.NewReader(buffered)
	}
	if err != nil {
		return strings.NewReader("")
	}
	return plain
}

func errPage(info schemes.Info, title string) error {
	page := "an HTML page with no title"
	if title != "" {
		page = `the HTML page "` + title + `"`
	}
	return fault.Mark(fault.AcceptPage, &schemes.StatusError{
		Message: info.URL.Address() + " sent " + page + " in the place of the file; it may want a login",
	})
}

func skipToTag(r *bufio.Reader) bool {
	for range maxSniffed {
		c, _, err := r.ReadRune()
		if err != nil || !strings.ContainsRune(" \t\r\n\f\ufeff", c) {
			return r.UnreadRune() == nil && c == '<'
		}
	}
	return false
}

// skipToDocument skips text, such as a script's warning, that comes before a whole page.
func skipToDocument(r *bufio.Reader) bool {
	start, _ := r.Peek(maxPreamble)
	at := documentStart().FindIndex(start)
	if at == nil || bytes.IndexByte(start[:at[0]], 0) >= 0 { // as in a tar that holds a page
		return false
	}
	_, err := r.Discard(at[0])
	return err == nil
}

var documentStart = lazyregexp.New(`(?i)<!doctype html|<html[^>]*>\s*<(head|body|title)`)

// readStart classifies a body by its first bytes, and finds its title if it has one.
func readStart(body io.Reader, labelled bool) (kind contentKind, title string) {
	r := bufio.NewReader(io.LimitReader(body, maxSniffed))
	if foundMarkup := skipToTag(r) || labelled && skipToDocument(r); !foundMarkup {
		return plainData, ""
	}
	tokens := html.NewTokenizer(r)
	for {
		switch tokens.Next() {
		case html.ErrorToken:
			return kind, ""
		case html.DoctypeToken:
			if bytes.HasPrefix(bytes.ToLower(tokens.Text()), []byte("html")) {
				kind = document
			}
		case html.StartTagToken, html.SelfClosingTagToken:
			name, _ := tokens.TagName()
			tag := atom.Lookup(name)
			if kind == plainData {
				kind = kindOpenedBy(tag)
			}
			if tag == atom.Title && tokens.Next() == html.TextToken {
				title = shortTitle(string(tokens.Text()))
			}
			if hasSeenEnough := kind == plainData || title != "" || tag == atom.Body; hasSeenEnough {
				return kind, title
			}
		}
	}
}

// kindOpenedBy classifies content by its first element, which is 0 if HTML has none of that name.
func kindOpenedBy(tag atom.Atom) contentKind {
	switch tag {
	case atom.Html, atom.Head, atom.Body, atom.Title, atom.Meta, atom.Script:
		return document
	case 0, atom.Svg:
		return plainData
	}
	return markup
}

// shortTitle shortens a title between words, so that no part of a secret escapes masking.
func shortTitle(text string) string {
	title := strings.Join(strings.Fields(text), " ")
	if len(title) <= maxShownTitle {
		return title
	}
	return title[:max(strings.LastIndex(title[:maxShownTitle], " "), 0)] + "..."
}
