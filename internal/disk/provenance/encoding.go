package provenance

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"time"

	"github.com/fetch/fetch/internal/base/version"
)

// The value is binary because an ext4 inode has room for 60 bytes. A longer one
// takes a block of its own, which slows a batch of small files.
const (
	oldestFormat, format = 1, 2
	sourceSize           = 16
	digestSize           = 8
)

// Format 1 has only the first of these flags.
const (
	strongTag = 1 << iota
	fresh
	hasLocation
)

func encode(o Origin) ([]byte, error) {
	value, sourceErr := hex.AppendDecode([]byte{format}, []byte(o.Source))
	for _, n := range []int64{
		flagsOf(o.Version),
		o.Version.Size, o.Version.ModTime.Unix(), int64(o.Version.ModTime.Nanosecond()),
		o.Size, o.ModTime.Unix(), int64(o.ModTime.Nanosecond()),
	} {
		value = binary.AppendVarint(value, n)
	}
	value, locationErr := hex.AppendDecode(value, []byte(o.Version.Location))
	return append(value, digest(o.Version.Tag)...), cmp.Or(sourceErr, locationErr)
}

func flagsOf(stamp version.Stamp) (flags int64) {
	if stamp.Strong {
		flags |= strongTag
	}
	if stamp.Fresh() {
		flags |= fresh
	}
	if stamp.Location != "" {
		flags |= hasLocation
	}
	return flags
}

func decode(value []byte) (Origin, bool) {
	if isKnownFormat := len(value) >= 1+sourceSize && value[0] >= oldestFormat && value[0] <= format; !isKnownFormat {
		return Origin{}, false
	}
	source, rest, whole := value[1:1+sourceSize], value[1+sourceSize:], true
	next := func() int64 {
		n, length := binary.Varint(rest)
		rest, whole = rest[max(length, 0):], whole && length > 0
		return n
	}
	flags := next()
	o := Origin{
		Source:  hex.EncodeToString(source),
		Version: version.Stamp{Strong: flags&strongTag != 0, Size: next(), ModTime: time.Unix(next(), next())},
		Size:    next(), ModTime: time.Unix(next(), next()),
	}
	o.Version.Settled = flags&fresh == 0 && !o.Version.ModTime.IsZero()
	if flags&hasLocation != 0 {
		if len(rest) < version.LocationSize {
			return Origin{}, false
		}
		o.Version.Location = hex.EncodeToString(rest[:version.LocationSize])
		rest = rest[version.LocationSize:]
	}
	o.Version.Tag = string(rest)
	if isWellFormed := whole && (len(rest) == 0 || len(rest) == digestSize); !isWellFormed {
		return Origin{}, false
	}
	return o, true
}

// digest hashes a tag of any length to digestSize bytes.
func digest(tag string) string {
	if tag == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(tag))
	return string(sum[:digestSize])
}
