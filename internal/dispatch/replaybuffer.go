package dispatch

import (
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/spool"
)

const (
	// maxInMemory is more than is sent before most servers demand a login or a length.
	maxInMemory = 4 << 20
	// maxOnDisk is for a server that reads a whole body before it asks for a login.
	maxOnDisk = 4 << 30
)

// replayBuffer holds what has been read of a source that cannot be rewound. The zero value is empty.
type replayBuffer struct {
	// usesDisk lets it grow past maxInMemory.
	usesDisk bool
	size     int64
	// The bytes are those of memory, and then those of file, which may be nil.
	memory []byte
	file   *spool.File
}

// add appends p, and reports whether there was room. If not, the buffer is incomplete.
func (b *replayBuffer) add(p []byte) bool {
	b.size += int64(len(p))
	switch {
	case len(p) == 0:
		return true
	case b.size <= maxInMemory:
		b.memory = append(b.memory, p...)
		return true
	case !b.usesDisk, b.size > maxOnDisk:
		return false
	}
	if b.file == nil {
		file, err := spool.New()
		if err != nil {
			return false
		}
		b.file = file
	}
	_, err := b.file.Write(p)
	return err == nil
}

// readAt reads from an offset, which must be below the size. It may fill only a part of p.
func (b *replayBuffer) readAt(p []byte, offset int64) (int, error) {
	inMemory := int64(len(b.memory))
	if offset < inMemory {
		return copy(p, b.memory[offset:]), nil
	}
	n, err := b.file.ReadAt(p[:min(int64(len(p)), b.size-offset)], offset-inMemory)
	return n, fault.Unexpected(err)
}

func (b *replayBuffer) discard() {
	if b.file != nil {
		b.file.Close()
	}
	*b = replayBuffer{}
}
