package sftp

import (
	"bytes"
	"encoding/binary"
	"io"
	"io/fs"
	"slices"
	"sync/atomic"

	"github.com/fetch/fetch/internal/wire/sftpmux"
)

// requestStream carries the requests of pkg/sftp. It lets them overlap and yet go out in order, as gateways need.
type requestStream struct {
	io.WriteCloser
	// isInPacket says that the second part of a packet comes next. pkg/sftp writes one at a time.
	isInPacket bool
	// began is signalled when a packet starts.
	began chan struct{}
	// mode, if not 0, is the permissions to ask for in a request that makes a file or a folder.
	mode atomic.Uint32
}

// withMode has the file or folder that create makes get mode, within the server's umask. It sends no mode if that is 0,
// or if the server supports none. pkg/sftp sends no attributes there, and a later chmod would come after others could open it.
func (r *requestStream) withMode(mode fs.FileMode, create func() error) error {
	r.mode.Store(uint32(mode))
	err := create()
	r.mode.Store(0)
	if mode != 0 && isUnsupported(err) {
		return create()
	}
	return err
}

// addMode puts the mode into p, if p is a whole OPEN or MKDIR request with no attributes. Otherwise it returns p
// unchanged.
func (r *requestStream) addMode(p sftpmux.Packet) sftpmux.Packet {
	const flagsSize, hasPermissions = 4, 4
	mode := r.mode.Load()
	if mode == 0 || !p.IsWhole() {
		return p
	}
	fields, hasNoAttributes := bytes.CutSuffix(p.Fields(), make([]byte, flagsSize))
	creates := p.Type() == sftpmux.Open || p.Type() == sftpmux.Mkdir
	if !hasNoAttributes || !creates {
		return p
	}
	return p.WithFields(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(slices.Clone(fields), hasPermissions), mode))
}

func (r *requestStream) Write(p []byte) (int, error) {
	given := len(p)
	if r.isInPacket {
		r.isInPacket = false
	} else {
		p = r.addMode(p)
		r.isInPacket = !sftpmux.Packet(p).IsWhole()
		select {
		case r.began <- struct{}{}:
		default:
		}
	}
	n, err := r.WriteCloser.Write(p)
	return min(n, given), err
}

// startInOrder runs call on a new goroutine, and returns once its request has begun to go out. So no later request can
// overtake it.
func (r *requestStream) startInOrder(call func()) {
	select {
	case <-r.began: // an earlier request's
	default:
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		call()
	}()
	select {
	case <-r.began:
	case <-ended:
	}
}
