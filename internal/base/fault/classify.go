package fault

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"syscall"

	"github.com/fetch/fetch/schemes"
)

// IsTLS reports a failure to set up a secure connection.
func IsTLS(err error) bool {
	// crypto/tls reports alerts as operations with these names.
	if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "remote error" || op.Op == "local error") {
		return true
	}
	return errors.Is(err, schemes.ErrTLS) || has[*tls.CertificateVerificationError](err) || has[tls.RecordHeaderError](err)
}

// IsNetwork reports that a server could not be reached, or was lost.
func IsNetwork(err error) bool {
	if IsAny(err, ErrLocal, ErrBlocked, context.Canceled) || has[*schemes.StatusError](err) || IsTLS(err) {
		return false
	}
	return has[*schemes.TransientError](err) || has[*net.OpError](err) || has[*net.DNSError](err) ||
		IsAny(err, ErrNetwork, io.EOF, io.ErrUnexpectedEOF, schemes.ErrUnconfirmed,
			os.ErrDeadlineExceeded, net.ErrClosed, syscall.ECONNRESET)
}

// IsTransient reports whether another attempt could end differently.
func IsTransient(err error) bool {
	if dns, ok := errors.AsType[*net.DNSError](err); ok && dns.IsNotFound {
		return false
	}
	return has[*schemes.TransientError](err) || IsNetwork(err)
}

// IsBusy reports that a server asked for less load.
func IsBusy(err error) bool {
	transient, ok := errors.AsType[*schemes.TransientError](err)
	return ok && transient.Busy
}

// Cut classifies an error met in mid-body. The request was good, so any
// failure that is not a verdict is worth another attempt.
func Cut(err error) error {
	verdict := has[*schemes.StatusError](err) || has[*fs.PathError](err) ||
		IsAny(err, ErrLocal, ErrChecksum, ErrBlocked, ErrHandler, schemes.ErrChanged, schemes.ErrTooLarge, fs.ErrNotExist, fs.ErrPermission)
	if verdict || IsTransient(err) {
		return err
	}
	return &schemes.TransientError{Err: err}
}

func has[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// IsAny reports whether err matches one of the targets.
func IsAny(err error, targets ...error) bool {
	for _, target := range targets {
		if errors.Is(err, target) {
			return true
		}
	}
	return false
}
