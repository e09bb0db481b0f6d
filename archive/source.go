package archive

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/spool"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/options"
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
	// lone names the content, if that is one compressed file.
	lone   singleFileName
	format format

	resource   *fetch.Resource
	counter    *counter
	stream     *bufio.Reader
	ranges     *ranges
	rangeBytes int64 // received through ranges
	// scratch takes a streamed zip, whose directory is at its end. Unless a stage
	// provides one, it is temporary.
	scratch   scratch
	temporary *spool.File

	maxSize, unpacked   int64
	maxMembers, members int
	buffer              []byte
}

func (u Unpacker) openWhole(ctx context.Context, url string, opts []fetch.Option) (*source, error) {
	_, err := options.New(options.OpReadArchive, opts)
	if err = cmp.Or(u.check(), err); err != nil {
		return nil, err
	}
	r, err := u.Client.Open(ctx, url, append([]fetch.Option{fetch.WithSegments(0), fetch.WithRevalidation()}, opts...)...)
	if err != nil {
		return nil, err
	}
	given, _ := u.parse(url) // it has been opened
	src := &source{
		ctx: ctx, logger: cmp.Or(u.Logger, slog.New(slog.DiscardHandler)),
		info: r.Info(), given: version.Unsigned(given).WithUser(given.User(), "").WithoutFragment().String(),
		resource: r, counter: &counter{Reader: r}, buffer: make([]byte, bufferSize),
		maxSize: cmp.Or(u.MaxSize, defaultMaxSize), maxMembers: cmp.Or(u.MaxMembers, defaultMaxMembers),
	}
	src.lone = singleFileNameOf(given, src.info)
	if err := src.sniff(); err != nil {
		src.close()
		return nil, err
	}
	return src, nil
}

func (src *source) close() {
	src.resource.Close()
	if src.ranges != nil {
		src.ranges.close()
	}
	if src.temporary != nil {
		src.temporary.Close()
	}
}

func (src *source) received() int64 {
	if src.resource.ServedBy() == fetch.FromCache && src.ranges == nil {
		return 0
	}
	return src.counter.count + src.rangeBytes
}

// walk visits each member. It succeeds only if the archive has arrived whole.
func (src *source) walk(visit func(*member) error) error {
	counted := func(m *member) error {
		if err := src.ctx.Err(); err != nil {
			return err
		}
		if err := src.count(); err != nil {
			return err
		}
		if m.mode.IsDir() && samePath(m.name, ".") {
			m.name = "." // some programs call the top folder "/"
		}
		return visit(m)
	}
	var err error
	switch src.format {
	case formatZip, formatEmptyZip, formatOther:
		return src.walkZip(counted)
	case formatTar:
		err = src.walkTar(src.stream, counted)
	case formatCompressed:
		err = src.walkCompressed(counted)
	}
	if mustReadToEnd(err) {
		_, readErr := io.Copy(io.Discard, src.stream)
		err = cmp.Or(readErr, err)
	}
	return err
}

// mustReadToEnd reports whether the rest of the download must be read after a walk that ended
// with err. A checksum is verified at the last byte, and a mismatch explains any damage best.
func mustReadToEnd(err error) bool {
	return err == nil || errors.Is(err, errDamaged) || errors.Is(err, errNotArchive)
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

// spend counts n more unpacked bytes, unless they would pass the limit.
func (src *source) spend(n int64) error {
	if n > src.maxSize-src.unpacked {
		return fault.New(fetch.ErrTooLarge, "unpacked, the archive is over the limit of %d bytes", src.maxSize)
	}
	src.unpacked += n
	return nil
}

// copy writes a member's content. Zip and tar hold it to its stated size. A
// member that has none is counted as it comes, and has one afterwards.
func (src *source) copy(w io.Writer, m *member) error {
	isSized := m.size >= 0
	m.size = max(m.size, 0)
	if err := src.spend(m.size); err != nil {
		return err
	}
	return m.read(src.ctx, src.buffer, func(part []byte) error {
		if !isSized {
			m.size += int64(len(part))
			if err := src.spend(int64(len(part))); err != nil {
				return err
			}
		}
		_, err := w.Write(part)
		return fault.Local(err)
	})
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
