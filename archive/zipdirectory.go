package archive

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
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
