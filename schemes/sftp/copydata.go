package sftp

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"github.com/fetch/fetch/internal/wire/sftpmux"
)

// copyExtension is OpenSSH's request to copy between two open files. pkg/sftp can send no such
// request, and does not show its handles. So a copy opens both files again, by requests of its own.
const copyExtension = "copy-data"

// The flags of an OPEN request.
const forReading, forWriting = 1, 2

var errUnexpectedReply = errors.New("the server sent an unexpected reply")

// copier only opens, copies and closes, one request at a time.
type copier struct{ pipe *sftpmux.Pipe }

// call sends a request, and returns the fields of its reply if that is of the wanted type and no refusal.
func (c copier) call(kind byte, fields []byte, wanted byte) ([]byte, error) {
	reply, err := c.pipe.Exchange(sftpmux.NewPacket(kind, fields))
	switch {
	case err != nil:
		return nil, err
	case reply.Type() == sftpmux.Status && reply.Number() != uint32(sftp.ErrSSHFxOk):
		return nil, fmt.Errorf("the server did not make the copy: %w", &sftp.StatusError{Code: reply.Number()})
	case reply.Type() != wanted || len(reply.Fields()) < 4:
		return nil, errUnexpectedReply
	}
	return reply.Fields(), nil
}

// handle is an open file. Its bytes start with their length, as in a packet.
type handle []byte

// open opens a file that exists.
func (c copier) open(name string, flags uint32) (handle, error) {
	return c.call(sftpmux.Open, ssh.Marshal(struct {
		Name              string
		Flags, Attributes uint32
	}{Name: name, Flags: flags}), sftpmux.Handle)
}

func (c copier) close(file handle) error {
	_, err := c.call(sftpmux.Close, file, sftpmux.Status)
	return err
}

// copyRange copies length bytes at offset to the same offset. length is not 0, which would mean all the rest.
func (c copier) copyRange(from, to handle, offset, length int64) error {
	request := append(ssh.Marshal(struct{ Name string }{copyExtension}), from...)
	request = binary.BigEndian.AppendUint64(request, uint64(offset))
	request = binary.BigEndian.AppendUint64(request, uint64(length))
	request = binary.BigEndian.AppendUint64(append(request, to...), uint64(offset))
	_, err := c.call(sftpmux.Extended, request, sftpmux.Status)
	return err
}
