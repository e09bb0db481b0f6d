package archive

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/base/fault"
)

const (
	recordMagic, zip64EndMagic = "PK\x01\x02", "PK\x06\x06"
	// zip64CountAt is where the zip64 end record states the count of members.
	zip64CountAt = 32
	// extraRecords is a margin for the records that are counted twice, while package zip searches for the end record.
	extraRecords = 1 << 15
)

// readDirectory reads a zip's directory into memory, within the limits.
func (src *source) readDirectory(w *window) (*zip.Reader, error) {
	w.ahead = maxFetch // the directory runs to the end
	part, err := src.locateZip(w)
	if err != nil {
		return nil, err
	}
	probe := &headerProbe{ReaderAt: &directoryLimiter{ReaderAt: part, size: part.Size(), src: src}}
	reader, err := zip.NewReader(probe, part.Size())
	probe.ReaderAt = part                                   // the limits are for the directory, and not for the members
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // the stage checks names
		return nil, damaged(err)
	}
	if len(reader.File) > src.maxMembers {
		return nil, src.errTooManyMembers()
	}
	// A zip that is cut short may end in a zip that it holds.
	_, start, _ := part.Outer()
	if src.format == formatZip && !probe.findsHeader(reader.File, int64(len(splitZipMagic))-start) {
		return nil, damaged(errNoZipEnd)
	}
	return reader, nil
}

// headerProbe learns where members' headers are, which package zip shows only by reading them.
type headerProbe struct {
	io.ReaderAt
	probing bool
	offset  int64
}

// findsHeader reports whether any of the files starts at limit or before. It reads nothing.
func (h *headerProbe) findsHeader(files []*zip.File, limit int64) bool {
	h.probing = true
	defer func() { h.probing = false }()
	return slices.ContainsFunc(files, func(file *zip.File) bool {
		_, _ = file.DataOffset()
		return h.offset <= limit
	})
}

func (h *headerProbe) ReadAt(p []byte, offset int64) (int, error) {
	if h.probing {
		h.offset = offset
		return 0, io.EOF
	}
	return h.ReaderAt.ReadAt(p, offset)
}

// directoryLimiter counts the records that package zip reads, and fails past the limits. That
// package would allocate as many as the end record states, and keep as many as it finds.
type directoryLimiter struct {
	io.ReaderAt
	size int64
	src  *source

	records uint64
}

func (d *directoryLimiter) ReadAt(p []byte, offset int64) (int, error) {
	n, err := d.ReaderAt.ReadAt(p, offset)
	if refusal := d.measure(p[:n], offset); refusal != nil {
		return 0, refusal
	}
	return n, err
}

func (d *directoryLimiter) measure(data []byte, offset int64) error {
	d.records += uint64(bytes.Count(data, []byte(recordMagic)))
	records := max(d.records, extraRecords) - extraRecords
	if len(data) >= zip64CountAt+8 && bytes.HasPrefix(data, []byte(zip64EndMagic)) {
		records = max(records, little.Uint64(data[zip64CountAt:]))
	}
	switch {
	case records > uint64(d.src.maxMembers):
		return d.src.errTooManyMembers()
	case bytes.HasPrefix(data, []byte(recordMagic)) && d.size-offset > d.src.maxIndex():
		// Whatever size is stated, records may run from here to the end.
		return fault.New(fetch.ErrTooLarge, "the zip's directory is over the limit of %d bytes", d.src.maxIndex())
	}
	return nil
}

const (
	zipEndMagic, zip64LocatorMagic = "PK\x05\x06", "PK\x06\x07"

	zipEndSize, zip64EndSize, zip64LocatorSize = 22, 56, 20
	// zipEndReach is how far from the end package zip looks for the end record.
	zipEndReach = 65 << 10
)

var (
	errNoZipEnd = errors.New("the zip has no directory at its end")
	errSplitZip = errUnsupported("a zip that is split into several files")
)

// locateZip returns the part of w that package zip can read. That package allows
// for a program before a zip and for padding after it, but not for a program
// before a zip64, or for long padding.
func (src *source) locateZip(w *window) (*io.SectionReader, error) {
	size, at, err := src.findZipEnd(w)
	if err != nil {
		return nil, damaged(err)
	}
	if at < 0 {
		return nil, src.errNoZipEnd(w)
	}
	first := max(at-zip64EndSize-zip64LocatorSize, 0)
	records, err := readPart(w, first, at+zipEndSize)
	if err != nil {
		return nil, damaged(err)
	}
	before, end := records[:at-first], records[at-first:]
	if disk := little.Uint16(end[4:]); disk != 0 && disk != math.MaxUint16 {
		return nil, errSplitZip
	}
	if src.format == formatOther {
		src.logger.WarnContext(src.ctx, "ignored the bytes that precede the zip")
	}
	start := zip64Start(before, first)
	return io.NewSectionReader(w, start, size-start), nil
}

// findZipEnd returns the size without long padding, and the offset of the end record or -1.
func (src *source) findZipEnd(w *window) (size, at int64, err error) {
	size = w.size
	// Most zips have no comment, and need no long read.
	at, err = lastZipEnd(w, size, 1<<10)
	if at < 0 && err == nil {
		at, err = lastZipEnd(w, size, zipEndReach)
	}
	if src.format == formatOther && at >= 0 {
		at, err = unlessEnclosed(w, at)
	}
	if isDecided := src.format == formatOther || at >= 0 || err != nil; isDecided {
		return size, at, err
	}
	size, err = src.sizeWithoutZeros(w)
	if err != nil {
		return 0, -1, err
	}
	size = min(size+zipEndSize, w.size) // the record itself may end in zeros
	at, err = lastZipEnd(w, size, zipEndReach)
	return size, at, err
}

// unlessEnclosed returns at, or -1 if a run of zeros follows that end record. Tars
// and disk images end so, and the zip is then only one of their files.
func unlessEnclosed(w *window, at int64) (int64, error) {
	rest, err := readPart(w, at, w.size)
	if err != nil || bytes.Contains(rest, make([]byte, endMarkerSize)) {
		return -1, err
	}
	return at, nil
}

func lastZipEnd(w *window, size, reach int64) (int64, error) {
	from := max(size-reach, 0)
	tail, err := readPart(w, from, size)
	room := max(len(tail)-zipEndSize+len(zipEndMagic), 0)
	at := bytes.LastIndex(tail[:room], []byte(zipEndMagic))
	if at < 0 || err != nil {
		return -1, err
	}
	// A program may hold the magic by chance, but hardly with a comment that fits.
	if comment := int(little.Uint16(tail[at+zipEndSize-2:])); at+zipEndSize+comment > len(tail) {
		return -1, nil
	}
	return from + int64(at), nil
}

// sizeWithoutZeros returns the size without trailing zeros. It looks back at most minPaddingLimit bytes.
func (src *source) sizeWithoutZeros(w *window) (int64, error) {
	const step = 1 << 20
	ahead := w.ahead
	w.ahead = 0 // this reads backwards
	defer func() { w.ahead = ahead }()
	size := w.size
	for size > max(w.size-minPaddingLimit, 0) && src.ctx.Err() == nil {
		from := max(size-step, 0)
		part, err := readPart(w, from, size)
		size = from + int64(len(bytes.TrimRight(part, "\x00")))
		if size > from || err != nil {
			return size, err
		}
	}
	return size, src.ctx.Err()
}

func (src *source) errNoZipEnd(w *window) error {
	if src.format == formatOther {
		return errNotArchive
	}
	w.ahead = 0
	magic, err := readPart(w, 0, int64(len(splitZipMagic)))
	if err == nil && string(magic) == splitZipMagic {
		return errSplitZip
	}
	return damaged(errNoZipEnd)
}

// zip64Start returns where a zip's offsets count from, given what precedes its
// end record from at on. That is 0 unless the zip64 records are there, and have moved.
func zip64Start(records []byte, at int64) int64 {
	if len(records) < zip64EndSize+zip64LocatorSize {
		return 0
	}
	locator := records[zip64EndSize:]
	stated := little.Uint64(locator[8:])
	hasZip64Records := bytes.HasPrefix(records, []byte(zip64EndMagic)) && bytes.HasPrefix(locator, []byte(zip64LocatorMagic)) && stated <= uint64(at)
	if !hasZip64Records {
		return 0
	}
	return at - int64(stated)
}

func readPart(r io.ReaderAt, from, to int64) ([]byte, error) {
	return take(io.NewSectionReader(r, from, to-from), int(to-from))
}
