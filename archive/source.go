package archive

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"

	"github.com/klauspost/compress/zstd"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/uri"
)

const (
	bufferSize = 256 << 10
	// minIndexLimit allows the default count of members about 160 bytes each.
	minIndexLimit = 160 << 20
)

// source is an opened archive: its whole download, and perhaps random access too.
type source struct {
	ctx    context.Context
	logger *slog.Logger
	info   fetch.Info
	// given is the caller's URL, without a password.
	given string
	isZip bool

	resource io.Closer
	counter  *counter
	stream   *bufio.Reader
	ranges   *ranges
	// spool takes a streamed zip, whose directory is at its end. Unless a stage
	// lends one, it is temporary.
	spool     spool
	temporary *os.File

	maxSize, unpacked   int64
	maxMembers, members int
	buffer              []byte
}

func (u Unpacker) openWhole(ctx context.Context, url string, options []fetch.Option) (*source, error) {
	saving, _ := fetch.SavingOf(options...) // Open reports an invalid option
	if err := u.check(saving); err != nil {
		return nil, err
	}
	r, err := u.Client.Open(ctx, url, append([]fetch.Option{fetch.WithSegments(0)}, options...)...)
	if err != nil {
		return nil, err
	}
	given, _ := uri.Parse(url) // it has been opened
	src := &source{
		ctx: ctx, logger: cmp.Or(u.Logger, slog.New(slog.DiscardHandler)),
		info: r.Info(), given: given.WithUser(given.User(), "").WithoutFragment().String(),
		resource: r, counter: &counter{Reader: r}, buffer: make([]byte, bufferSize),
		maxSize: cmp.Or(u.MaxSize, defaultMaxSize), maxMembers: cmp.Or(u.MaxMembers, defaultMaxMembers),
	}
	// Filling a buffer would draw more of a download that may not be needed.
	magic, err := io.ReadAll(io.LimitReader(src.counter, int64(len(zipMagic))))
	if err != nil {
		src.close()
		return nil, err
	}
	src.isZip = isZip(magic)
	src.stream = bufio.NewReaderSize(io.MultiReader(bytes.NewReader(magic), src.counter), bufferSize)
	return src, nil
}

func (src *source) close() {
	src.resource.Close()
	if src.ranges != nil {
		src.ranges.close()
	}
	if src.temporary != nil {
		src.temporary.Close()
		_ = os.Remove(src.temporary.Name())
	}
}

func (src *source) received() int64 {
	if src.ranges == nil {
		return src.counter.count
	}
	return src.counter.count + src.ranges.received
}

// walk visits each member. It succeeds only if the archive has arrived whole.
func (src *source) walk(visit func(*member) error) error {
	counted := func(m *member) error {
		if err := cmp.Or(src.ctx.Err(), src.count()); err != nil {
			return err
		}
		return visit(m)
	}
	if src.isZip {
		return src.walkZip(counted)
	}
	err := src.walkTar(counted)
	// A checksum's verdict comes with the last bytes, and explains any damage best.
	if err == nil || errors.Is(err, errDamaged) || errors.Is(err, errNotArchive) {
		_, verdict := io.Copy(io.Discard, src.stream)
		err = cmp.Or(verdict, err)
	}
	return err
}

func (src *source) count() error {
	src.members++
	if src.members > src.maxMembers {
		return src.errTooManyMembers()
	}
	return nil
}

func (src *source) errTooManyMembers() error {
	return fault.New(fetch.ErrTooLarge, "the archive is over the limit of %d members", src.maxMembers)
}

// maxIndex caps the bytes of a zip's directory, and of all the paths that are
// unpacked. It grows with the limit on members.
func (src *source) maxIndex() int64 {
	const maxFactor = 1 << 20 // against overflow
	return minIndexLimit * int64(min((src.maxMembers-1)/defaultMaxMembers+1, maxFactor))
}

// checkRoom refuses n more bytes if they would pass the limit.
func (src *source) checkRoom(n int64) error {
	if n < 0 || n > src.maxSize-src.unpacked {
		return fault.New(fetch.ErrTooLarge, "unpacked, the archive is over the limit of %d bytes", src.maxSize)
	}
	return nil
}

// copy writes a member's content. Both formats hold it to its stated size.
func (src *source) copy(w io.Writer, m *member) error {
	if err := src.checkRoom(m.size); err != nil {
		return err
	}
	src.unpacked += m.size
	content, err := m.open()
	if err != nil {
		return damaged(err)
	}
	defer content.Close()
	for err == nil && src.ctx.Err() == nil {
		var n int
		n, err = content.Read(src.buffer)
		if n == 0 {
			continue
		}
		if _, err := w.Write(src.buffer[:n]); err != nil {
			return fault.Local(err)
		}
	}
	if isEnd(err) {
		return nil
	}
	return cmp.Or(src.ctx.Err(), damaged(err))
}

var (
	errNotArchive = fault.New(errors.ErrUnsupported, "not a zip or tar archive")
	errDamaged    = fault.New(fetch.ErrChecksum, "the archive is damaged")
)

// damaged blames the archive for a decoder's error, unless it has another cause.
func damaged(err error) error {
	if _, fetching := errors.AsType[*fetch.Error](err); fetching || err == nil {
		return err
	}
	for _, cause := range []error{errors.ErrUnsupported, fetch.ErrTooLarge, fetch.ErrLocal, context.Canceled, context.DeadlineExceeded} {
		if errors.Is(err, cause) {
			return err
		}
	}
	if errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return fault.New(fetch.ErrTooLarge, "a zstd window is over the limit of %d bytes in a tar, or %d in a zip", maxWindow, maxZipWindow)
	}
	return fault.New(errDamaged, "%v: %v", errDamaged, err)
}

func isEnd(err error) bool {
	return err == io.EOF //nolint:errorlint // only a bare EOF is a clean end
}

type counter struct {
	io.Reader
	count int64
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.count += int64(n)
	return n, err
}
