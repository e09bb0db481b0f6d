package sftp

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"slices"
	"sync"

	"github.com/pkg/sftp"

	"github.com/fetch/fetch/internal/wire/sftpmux"
	"github.com/fetch/fetch/schemes"
)

const (
	// maxStatus is how much of a status reply is looked at.
	maxStatus = 1 << 10
	// maxRefusals is more than the probes that may follow the refusal behind an error.
	maxRefusals = 16
)

// refusals keeps a session's latest error replies, for [schemes.Request.Replied]. pkg/sftp drops the code
// and text of the commonest. Most answer probes, so only the one behind the request's error is reported.
type refusals struct {
	replied func(schemes.Reply)
	// mu guards latest, since replies are read on a goroutine of their own.
	mu     sync.Mutex
	latest []schemes.Reply
}

// note records a status reply if it is an error. That has a code, and a text that follows its own length.
func (r *refusals) note(status sftpmux.Packet) {
	const textSizeAt, textAt = 4, 8
	if r.replied == nil || status.Number() <= uint32(sftp.ErrSSHFxEOF) {
		return
	}
	refusal := schemes.Reply{Code: int(status.Number())}
	if fields := status[:min(len(status), maxStatus)].Fields(); len(fields) >= textAt {
		text := fields[textAt:]
		size := min(binary.BigEndian.Uint32(fields[textSizeAt:]), uint32(len(text)))
		refusal.Body = slices.Clone(text[:size])
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.latest = append(r.latest[max(len(r.latest)-maxRefusals, 0):], refusal)
}

// report reports the refusal behind err, if there is one.
func (r *refusals) report(err error) {
	r.mu.Lock()
	latest := r.latest
	r.latest = nil
	r.mu.Unlock()
	for _, refusal := range slices.Backward(latest) {
		if mayCause(refusal.Code, err) {
			r.replied(refusal)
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
