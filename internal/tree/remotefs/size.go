package remotefs

import (
	"bytes"
	"io"
	"io/fs"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// maxMeasured is the most that is read to learn a size. An [fs.FileInfo] cannot
// say "unknown", and its users take 0 for an empty file.
const maxMeasured = 64 << 20

var errUnmeasured = fault.New(schemes.ErrTooLarge, "the server gives no size, and the file is over the limit of 64 MiB for learning it by reading")

func lacksSize(info schemes.Info) bool { return info.Mode.IsRegular() && info.Size < 0 }

// measure learns a file's size, by reading it unless opening it tells.
func (f *FS) measure(u *uri.URL) (int64, error) {
	body, info, err := f.remote.Open(u)
	if err != nil {
		return 0, err
	}
	defer body.Close()
	if info.Size >= 0 {
		return info.Size, nil
	}
	size, err := io.Copy(io.Discard, io.LimitReader(body, maxMeasured+1))
	if size > maxMeasured {
		return 0, errUnmeasured
	}
	return size, err
}

// file reads ahead if it is asked for a size that the server did not give, so
// that the size is that of the very bytes that it delivers.
type file struct {
	body    io.ReadCloser
	path    string
	info    fileInfo
	unsized bool

	received int64
	ahead    bytes.Buffer
	// end is the error or io.EOF that the body gave.
	end error
}

func newFile(name string, body io.ReadCloser, info schemes.Info) *file {
	return &file{body: body, path: name, info: newInfo(name, info), unsized: lacksSize(info)}
}

func (f *file) Read(p []byte) (n int, err error) {
	switch {
	case f.ahead.Len() > 0:
		return f.ahead.Read(p)
	case f.end != nil:
		return 0, f.end
	}
	n, f.end = f.body.Read(p)
	f.received += int64(n)
	return n, f.end
}

func (f *file) Stat() (fs.FileInfo, error) {
	if !f.unsized {
		return f.info, nil
	}
	if f.end == nil {
		f.readAhead()
	}
	switch f.end {
	case nil:
		return nil, pathError("stat", f.path, errUnmeasured)
	case io.EOF: //nolint:errorlint // only a bare EOF is a clean end
		f.info.size, f.unsized = f.received, false
		return f.info, nil
	}
	return nil, pathError("stat", f.path, f.end)
}

func (f *file) readAhead() {
	room := &io.LimitedReader{R: f.body, N: maxMeasured + 1 - int64(f.ahead.Len())}
	n, err := f.ahead.ReadFrom(room)
	f.received += n
	f.end = err
	if err == nil && room.N > 0 {
		f.end = io.EOF
	}
}

func (f *file) Close() error {
	return f.body.Close()
}
