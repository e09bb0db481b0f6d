package partfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"

	"github.com/fetch/fetch/internal/base/version"
)

const (
	// Format 2 adds the version's place.
	oldestFormat, recordFormat = 1, 2
	maxRecord                  = 4 << 20
)

// Range is the bytes from its first offset up to, but not including, its second.
type Range [2]int64

// Record says which bytes of which version a part file holds. On disk it is a
// line of JSON, then a line with the CRC-32 of that JSON.
type Record struct {
	Format int `json:"format"`
	// Source is a hash of the URL, which may hold secrets.
	Source  string        `json:"source"`
	Version version.Stamp `json:"version"`
	// Have is in order, and its ranges do not overlap.
	Have []Range `json:"have"`
}

// Load returns the part's record, unless it is missing, damaged, or claims
// more than the file holds.
func (p *Part) Load() (Record, bool) {
	file, err := p.folder.Open(p.stem + recordSuffix)
	if err != nil {
		return Record{}, false
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxRecord))
	record, ok := decodeRecord(data)
	info, statErr := p.File.Stat()
	if !ok || err != nil || statErr != nil {
		return Record{}, false
	}
	size := record.Version.Size
	return record, record.Have[len(record.Have)-1][1] <= info.Size() && (size < 0 || info.Size() <= size)
}

// Save syncs the file and then writes the record, so that the record never
// claims a byte that a power cut could lose. If the record itself is lost or
// torn, the download merely starts again.
func (p *Part) Save(record Record) (err error) {
	if err := p.File.Sync(); err != nil {
		return p.Fail(err)
	}
	if !p.isOurs() {
		return ErrRaced
	}
	if p.recordFile == nil {
		if p.recordFile, err = p.folder.OpenFile(p.stem+recordSuffix, os.O_WRONLY|os.O_CREATE, 0o666); err != nil {
			return p.Fail(err)
		}
		p.recorded = true
	}
	// Writing in place needs no new space, so it works on a full disk too.
	data := encodeRecord(record)
	if _, err := p.recordFile.WriteAt(data, 0); err != nil {
		return p.Fail(err)
	}
	return p.Fail(p.recordFile.Truncate(int64(len(data))))
}

// dropRecord removes the record. That must be durable before other bytes take
// the place of those that it claims.
func (p *Part) dropRecord(durably bool) error {
	if !p.recorded {
		return nil
	}
	if p.recordFile != nil {
		p.recordFile.Close()
	}
	p.recorded, p.recordFile = false, nil
	err := p.folder.Root().Remove(p.stem + recordSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if durably {
		p.syncFolder()
	}
	return p.Fail(err)
}

func encodeRecord(record Record) []byte {
	record.Format = recordFormat
	line, _ := json.Marshal(record) // a time that JSON cannot hold gives a record that does not load
	return fmt.Appendf(line, "\n%08x\n", crc32.ChecksumIEEE(line))
}

func decodeRecord(data []byte) (record Record, ok bool) {
	line, rest, _ := bytes.Cut(data, []byte("\n"))
	if !bytes.HasPrefix(rest, fmt.Appendf(nil, "%08x\n", crc32.ChecksumIEEE(line))) ||
		json.Unmarshal(line, &record) != nil || record.Format < oldestFormat || record.Format > recordFormat || len(record.Have) == 0 {
		return Record{}, false
	}
	var reached int64
	for _, r := range record.Have {
		if r[0] < reached || r[1] <= r[0] || record.Version.Size >= 0 && r[1] > record.Version.Size {
			return Record{}, false
		}
		reached = r[1]
	}
	return record, true
}
