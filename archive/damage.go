package archive

import (
	"compress/bzip2"
	"context"
	"errors"
	"fmt"

	"github.com/klauspost/compress/zstd"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/base/fault"
)

var (
	errNotArchive = fault.New(errors.ErrUnsupported, "not a zip, a tar or a compressed file")
	errNotTar     = fault.New(errNotArchive, "it is named as a compressed tar, but holds something else")
	errNameless   = fault.New(errNotArchive, "it is one compressed file, and its URL has no name to give that")
	errDamaged    = fault.New(fetch.ErrChecksum, "the archive is damaged")
)

// errUnsupported returns the error for a feature that a valid archive may use, and this package cannot read.
func errUnsupported(format string, args ...any) error {
	return fault.New(errors.ErrUnsupported, "%s is not supported", fmt.Sprintf(format, args...))
}

// damaged wraps a decoder's error as errDamaged, unless it has another cause, such as the network or a limit.
func damaged(err error) error {
	if _, fetching := errors.AsType[*fetch.Error](err); fetching || err == nil {
		return err
	}
	switch {
	case fault.IsAny(err, errors.ErrUnsupported, fetch.ErrTooLarge, fetch.ErrLocal, context.Canceled, context.DeadlineExceeded):
		return err
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return fault.New(fetch.ErrTooLarge, "a zstd window is over the limit of %d bytes, or %d in a zip", maxWindow, maxZipWindow)
	case errors.Is(err, zstd.ErrUnknownDictionary):
		return errUnsupported("zstd with a separate dictionary")
	case errors.Is(err, bzip2.StructuralError("deprecated randomized files")):
		return errUnsupported("bzip2 with randomized blocks")
	}
	return fault.New(errDamaged, "%v: %v", errDamaged, err)
}
