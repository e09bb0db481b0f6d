package sftp

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"slices"
	"sync"

	"github.com/pkg/sftp"

	"github.com/fetch/fetch/schemes"
)

// A status reply has an id, a code, and a text that follows its own length.
const (
	statusReply = 101
	codeAt      = lengthSize + 5
	textSizeAt  = codeAt + 4
	textAt      = textSizeAt + 4
	// maxStatus is how much of one is looked at.
	maxStatus = 1 << 10
	// maxRefusals is more than the probes that may follow the refusal behind an error.
	maxRefusals = 16
)

// refusals keeps a session's latest error replies, for [schemes.Request.Replied]. pkg/sftp drops the code
// and text of the commonest. Most answer probes, so only the one behind the request's error is reported.
type refusals struct {
	// mu guards the rest, since pkg/sftp reads on a goroutine of its own.
	mu      sync.Mutex
	replied func(schemes.Reply)
	latest  []schemes.Reply
}

func (r *refusals) reportTo(replied func(schemes.Reply)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.replied, r.latest = replied, nil
}

// note records a status reply if it is an error. packet may be only its start.
func (r *refusals) note(packet []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.replied == nil || len(packet) < textSizeAt {
		return
	}
	code := binary.BigEndian.Uint32(packet[codeAt:])
	if code <= uint32(sftp.ErrSSHFxEOF) {
		return
	}
	refusal := schemes.Reply{Code: int(code)}
	if len(packet) >= textAt {
		text := packet[textAt:]
		size := min(binary.BigEndian.Uint32(packet[textSizeAt:]), uint32(len(text)))
		refusal.Body = slices.Clone(text[:size])
	}
	r.latest = append(r.latest[max(len(r.latest)-maxRefusals, 0):], refusal)
}

// report reports the refusal behind err, if there is one.
func (r *refusals) report(err error) {
	r.mu.Lock()
	replied, latest := r.replied, r.latest
	r.latest = nil
	r.mu.Unlock()
	for _, refusal := range slices.Backward(latest) {
		if mayCause(refusal.Code, err) {
			replied(refusal)
			return
		}
	}
}

// mayCause reports that a refusal with that code would end in err.
func mayCause(code int, err error) bool {
	switch code {
	case int(sftp.ErrSSHFxNoSuchFile):
		return errors.Is(err, fs.ErrNotExist)
	case int(sftp.ErrSSHFxPermissionDenied):
		return errors.Is(err, fs.ErrPermission)
	}
	_, raw := errors.AsType[*sftp.StatusError](err)
	explained, ok := errors.AsType[*schemes.StatusError](err)
	isGeneric := ok && explained.Kind == nil
	return raw || isGeneric
}
