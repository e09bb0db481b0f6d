package origin

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"time"

	"github.com/fetch/fetch/internal/version"
)

// The value is binary because an ext4 inode has room for 60 bytes. A longer one
// takes a block of its own, which slows a batch of small files.
const (
	format     = 1
	sourceSize = 16
	digestSize = 8
)

func encode(o Origin) ([]byte, error) {
	value, err := hex.AppendDecode([]byte{format}, []byte(o.Source))
	var strong int64
	if o.Version.Strong {
		strong = 1
	}
	for _, n := range []int64{
		strong,
		o.Version.Size, o.Version.ModTime.Unix(), int64(o.Version.ModTime.Nanosecond()),
		o.Size, o.ModTime.Unix(), int64(o.ModTime.Nanosecond()),
	} {
		value = binary.AppendVarint(value, n)
	}
	return append(value, digest(o.Version.Tag)...), err
}

func decode(value []byte) (Origin, bool) {
	if len(value) < 1+sourceSize || value[0] != format {
		return Origin{}, false
	}
	source, rest, whole := value[1:1+sourceSize], value[1+sourceSize:], true
	next := func() int64 {
		n, length := binary.Varint(rest)
		rest, whole = rest[max(length, 0):], whole && length > 0
		return n
	}
	o := Origin{
		Source:  hex.EncodeToString(source),
		Version: version.Stamp{Strong: next() == 1, Size: next(), ModTime: time.Unix(next(), next())},
		Size:    next(), ModTime: time.Unix(next(), next()),
	}
	o.Version.Tag = string(rest)
	if !whole || len(rest) != 0 && len(rest) != digestSize {
		return Origin{}, false
	}
	return o, true
}

// digest gives a tag of any length a fixed one.
func digest(tag string) string {
	if tag == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(tag))
	return string(sum[:digestSize])
}
