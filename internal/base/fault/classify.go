package fault

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"slices"
	"syscall"

	"github.com/fetch/fetch/schemes"
)

// IsTLS reports a failure to set up a secure connection.
func IsTLS(err error) bool {
	// crypto/tls reports alerts as operations with these names.
	op, ok := errors.AsType[*net.OpError](err)
	isAlert := ok && (op.Op == "remote error" || op.Op == "local error")
	isFromCryptoTLS := isAlert || Has[*tls.CertificateVerificationError](err) || Has[tls.RecordHeaderError](err)
	return (isFromCryptoTLS || errors.Is(err, schemes.ErrTLS)) && !errors.Is(err, ErrSource)
}

// IsNetwork reports that a server could not be reached, or was lost.
func IsNetwork(err error) bool {
	hasOtherCause := IsAny(err, ErrLocal, ErrSource, ErrBlocked, context.Canceled) || Has[*schemes.StatusError](err) || IsTLS(err)
	if hasOtherCause {
		return false
	}
	hasNetworkType := Has[*schemes.TransientError](err) || Has[*net.OpError](err) || Has[*net.DNSError](err)
	return hasNetworkType || IsAny(err, ErrNetwork, io.EOF, io.ErrUnexpectedEOF, schemes.ErrUnconfirmed,
		os.ErrDeadlineExceeded, net.ErrClosed, syscall.ECONNRESET)
}

// IsTransient reports whether another attempt could end differently.
func IsTransient(err error) bool {
	if dns, ok := errors.AsType[*net.DNSError](err); ok && dns.IsNotFound {
		return false
	}
	return Has[*schemes.TransientError](err) || IsNetwork(err)
}

// IsBusy reports that a server asked for less load.
func IsBusy(err error) bool {
	transient, ok := errors.AsType[*schemes.TransientError](err)
	return ok && transient.Busy
}

// Cut marks an error from the middle of a body as transient, unless it is of a kind that is
// known to be permanent. The request was good, so another attempt may well succeed.
func Cut(err error) error {
	isPermanent := Has[*schemes.StatusError](err) || Has[*fs.PathError](err) ||
		IsAny(err, ErrLocal, ErrChecksum, ErrBlocked, ErrHandler, schemes.ErrChanged, schemes.ErrTooLarge, fs.ErrNotExist, fs.ErrPermission)
	if isPermanent || IsTransient(err) {
		return err
	}
	return &schemes.TransientError{Err: err}
}

// HasStatus reports whether err is a server's refusal with one of the codes.
func HasStatus(err error, codes ...int) bool {
	status, ok := errors.AsType[*schemes.StatusError](err)
	return ok && slices.Contains(codes, status.Code)
}

// Has reports whether err is, or wraps, an error of type E.
func Has[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// IsAny reports whether err matches one of the targets.
func IsAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}
