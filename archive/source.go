package archive

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/fault"
	"github.com/fetch/fetch/uri"
)

const bufferSize = 256 << 10

// member is an entry of either format.
type member struct {
	name    string
	mode    fs.FileMode
	size    int64
	modTime time.Time
	// looseMode says that the format had no permissions, so the umask decides.
	looseMode bool
	// hardLink says that the content is that of the member named by target.
	hardLink bool
	target   func() (string, error)
	open     func() (io.ReadCloser, error)
}

// source is an opened archive: a stream, or random access to a zip.
type source struct {
	ctx context.Context
	// url is where the archive was found, and given is the caller's, without a password.
	url   *uri.URL
	given string

	stream   *bufio.Reader
	counter  *counter
	random   *window
	resource io.Closer
	// spool, if set, takes a streamed zip, whose directory is at its end.
	spool *os.File

	maxSize, unpacked   int64
	maxMembers, members int
	buffer              []byte
}

func (u Unpacker) newSource(ctx context.Context, url string, info fetch.Info, resource io.Closer) *source {
	given, _ := uri.Parse(url) // it has been opened
	return &source{
		ctx: ctx, url: info.URL, given: given.WithUser(given.User(), "").WithoutFragment().String(),
		resource: resource, buffer: make([]byte, bufferSize),
		maxSize: cmp.Or(u.MaxSize, defaultMaxSize), maxMembers: cmp.Or(u.MaxMembers, defaultMaxMembers),
	}
}

func (u Unpacker) openWhole(ctx context.Context, url string, options []fetch.Option) (*source, error) {
	if err := u.check(); err != nil {
		return nil, err
	}
	r, err := u.Client.Open(ctx, url, append([]fetch.Option{fetch.WithSegments(0)}, options...)...)
	if err != nil {
		return nil, err
	}
	src := u.newSource(ctx, url, r.Info(), r)
	src.counter = &counter{Reader: r}
	src.stream = bufio.NewReaderSize(src.counter, bufferSize)
	return src, nil
}

// openForPart prefers random access, which serves only a zip.
func (u Unpacker) openForPart(ctx context.Context, url string, options []fetch.Option) (*source, error) {
	if err := u.check(); err != nil {
		return nil, err
	}
	r, err := u.Client.OpenReaderAt(ctx, url, options...)
	if err == nil {
		magic := make([]byte, len(zipMagic))
		if _, err := r.ReadAt(magic, 0); err == nil && isZip(magic) {
			src := u.newSource(ctx, url, r.Info(), r)
			src.random = &window{source: r, size: r.Size()}
			return src, nil
		}
		r.Close()
	} else if !errors.Is(err, errors.ErrUnsupported) {
		return nil, err
	}
	return u.openWhole(ctx, url, options)
}

func (src *source) close() { src.resource.Close() }

func (src *source) received() int64 {
	if src.counter == nil {
		return src.random.received
	}
	return src.counter.count
}

// walk visits each member. It succeeds only if the archive has arrived whole.
func (src *source) walk(visit func(*member) error) error {
	counted := func(m *member) error {
		if err := cmp.Or(src.ctx.Err(), src.count()); err != nil {
			return err
		}
		return visit(m)
	}
	if src.random != nil {
		return src.walkZip(src.random, counted)
	}
	magic, err := src.stream.Peek(len(zipMagic))
	switch {
	case errors.Is(err, io.EOF):
		return errNotArchive
	case err != nil:
		return err
	case isZip(magic):
		return src.walkStreamedZip(counted)
	}
	err = src.walkTar(counted)
	// A checksum's verdict comes with the last bytes, and explains any damage best.
	if err == nil || errors.Is(err, errDamaged) || errors.Is(err, errNotArchive) {
		_, verdict := io.Copy(io.Discard, src.stream)
		err = cmp.Or(verdict, err)
	}
	return err
}

// find visits the first file of that name.
func (src *source) find(name string, visit func(*member) error) error {
	clean := func(name string) string { return strings.TrimPrefix(path.Clean("/"+name), "/") }
	var found bool
	err := src.walk(func(m *member) error {
		if found || clean(m.name) != clean(name) {
			return nil
		}
		if found = true; !m.mode.IsRegular() || m.hardLink {
			return fault.Invalid("the member %s is a folder or a link, not a file", name)
		}
		return visit(m)
	})
	if err == nil && !found {
		return fault.New(fs.ErrNotExist, "the archive has no member %s; see its names with: fetch ls --archive", name)
	}
	return err
}

func (src *source) count() error {
	if src.members++; src.members > src.maxMembers {
		return fault.New(fetch.ErrTooLarge, "the archive is over the limit of %d members", src.maxMembers)
	}
	return nil
}

// checkRoom refuses n more bytes if they would pass the limit.
func (src *source) checkRoom(n int64) error {
	if n < 0 || n > src.maxSize-src.unpacked {
		return fault.New(fetch.ErrTooLarge, "unpacked, the archive is over the limit of %d bytes", src.maxSize)
	}
	return nil
}

// copy writes a member's content. Both formats hold it to its stated size.
func (src *source) copy(w io.Writer, m *member) (written int64, err error) {
	if err := src.checkRoom(m.size); err != nil {
		return 0, err
	}
	src.unpacked += m.size
	content, err := m.open()
	if err != nil {
		return 0, damaged(err)
	}
	defer content.Close()
	for err == nil && src.ctx.Err() == nil {
		var n int
		if n, err = content.Read(src.buffer); n > 0 {
			n, writeErr := w.Write(src.buffer[:n])
			if written += int64(n); writeErr != nil {
				return written, fault.Local(writeErr)
			}
		}
	}
	if err == io.EOF { //nolint:errorlint // only a bare EOF is a clean end
		return written, nil
	}
	return written, cmp.Or(src.ctx.Err(), damaged(err))
}

var (
	errNotArchive = fault.New(errors.ErrUnsupported, "not a zip or tar archive")
	errDamaged    = fault.New(fetch.ErrChecksum, "the archive is damaged")
)

// damaged blames the archive for a decoder's error, unless the transfer failed.
func damaged(err error) error {
	if _, fetching := errors.AsType[*fetch.Error](err); fetching || err == nil || errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return fault.New(errDamaged, "%v: %v", errDamaged, err)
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
