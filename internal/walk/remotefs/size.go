package remotefs

import (
	"io"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// maxMeasured is the most that is read to learn a size. An [fs.FileInfo] cannot
// say "unknown", and its users take 0 for an empty file.
const maxMeasured = 64 << 20

var errUnmeasured = fault.New(schemes.ErrTooLarge, "the server gives no size, and the file is over the limit of 64 MiB for learning it by reading")

func lacksSize(info schemes.Info) bool { return info.Mode.IsRegular() && info.Size < 0 }

// measure returns a file's size. It reads the whole file, unless opening it gives the size.
func (f *FS) measure(u *uri.URL) (int64, error) {
	body, err := f.remote.Open(f.ctx, u)
	if err != nil {
		return 0, err
	}
	defer body.Close()
	if body.Info.Size >= 0 {
		return body.Info.Size, nil
	}
	size, err := io.Copy(io.Discard, io.LimitReader(body, maxMeasured+1))
	if size > maxMeasured {
		return 0, errUnmeasured
	}
	return size, err
}

// readLength reads ahead if the server gave no size, so that the size is that of
// the very bytes that the file delivers.
func (f *file) readLength() error {
	if f.length >= 0 {
		return nil
	}
	err := f.readAhead(maxMeasured)
	if err == nil && f.length < 0 {
		return errUnmeasured
	}
	return err
}
