// Package archive lists and unpacks the zip and tar archives at URLs. A tar may
// be plain, or compressed by gzip, bzip2, xz or zstd. The content decides the
// format, never the name.
//
// It is a package of its own so that package fetch does not link the codecs.
package archive

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"log/slog"
	"path"
	"path/filepath"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/fault"
	"github.com/fetch/fetch/internal/filename"
	"github.com/fetch/fetch/uri"
)

const (
	defaultMaxSize    = 64 << 30
	defaultMaxMembers = 1_000_000
)

// Unpacker reads archives. Only Client is required. The options of each method
// apply to fetching the archive, so a checksum there judges the archive as a whole.
type Unpacker struct {
	Client *fetch.Client

	// StripComponents drops that many leading names from each path that
	// Extract writes. A member that has no more is left out.
	StripComponents int

	// IfExists says what to do about a file that differs from its member. An
	// identical one is always fine. [fetch.Update] replaces only a file that was
	// unpacked from the same URL and is untouched since.
	IfExists fetch.IfExists

	// Sync flushes each file to the disk before it is published. A file that
	// replaces another is always flushed.
	Sync bool

	// MaxSize caps the unpacked bytes, by default at 64 GiB. MaxMembers caps the
	// files, links and folders, by default at a million.
	MaxSize    int64
	MaxMembers int

	// Logger, if not nil, is warned of the devices and pipes that are left out.
	Logger *slog.Logger
}

// List yields an archive's members, in its own order. Each Name is a path with
// slashes. An error is the last item.
func (u Unpacker) List(ctx context.Context, url string, options ...fetch.Option) iter.Seq2[fetch.Info, error] {
	return func(yield func(fetch.Info, error) bool) {
		src, err := u.openForPart(ctx, url, options)
		if err == nil {
			defer src.close()
			err = src.walk(func(m *member) error {
				info := fetch.Info{URL: src.info.URL, Name: path.Clean(m.name), Size: m.size, ModTime: m.modTime, Mode: m.mode}
				if !m.mode.IsRegular() || m.hardLink {
					info.Size = -1
				}
				if !yield(info, nil) {
					return fs.SkipAll
				}
				return nil
			})
		}
		if err != nil && !errors.Is(err, fs.SkipAll) {
			yield(fetch.Info{}, failure("list", url, err))
		}
	}
}

// CopyMember writes one member to w. Of a zip on a server with ranges, it
// fetches only the directory and that member. Otherwise it reads the whole
// archive, so an error may come after the member's bytes.
func (u Unpacker) CopyMember(ctx context.Context, url, name string, w io.Writer, options ...fetch.Option) (n int64, err error) {
	src, err := u.openForPart(ctx, url, options)
	if err == nil {
		defer src.close()
		err = src.find(name, func(m *member) (err error) {
			n, err = m.size, src.copy(w, m)
			return err
		})
	}
	return n, failure("read", url, err)
}

// SaveMember saves one member at path, fetching it as [Unpacker.CopyMember] does.
// If path is empty or ends in a separator, the member's base name is added.
// Otherwise the caller has named the file, and [fetch.Update] replaces it.
//
// The error is also the result's Err.
func (u Unpacker) SaveMember(ctx context.Context, url, name, path string, options ...fetch.Option) (fetch.Result, error) {
	dir, base := filepath.Split(path)
	if base == "" {
		base = filename.Safe(filepath.Base(name))
	} else if u.IfExists == fetch.Update {
		u.IfExists = fetch.Overwrite
	}
	src, err := u.openForPart(ctx, url, options)
	result := fetch.Result{Path: filepath.Join(dir, base), Size: -1}
	if err == nil {
		defer src.close()
		err = u.unpack(ctx, src, dir, &result, func(s *stage) error {
			return src.find(name, func(m *member) error { return s.addFile(base, m) })
		})
	}
	return conclude(result, url, err)
}

// Extract unpacks an archive into dir, and does not keep it. Files wait in a
// staging folder until the whole archive has arrived and passed any checksum.
// Permissions and times are kept, but not owners or setuid bits.
//
// Nothing is published if a member or link would lead outside dir
// ([fetch.ErrBlocked]), if a limit is passed ([fetch.ErrTooLarge]), or if a file
// is in the way ([io/fs.ErrExist]). The result's Size is the unpacked size, and
// the error is also its Err.
func (u Unpacker) Extract(ctx context.Context, url, dir string, options ...fetch.Option) (fetch.Result, error) {
	src, err := u.openWhole(ctx, url, options)
	result := fetch.Result{Path: cmp.Or(dir, "."), Size: -1}
	if err == nil {
		defer src.close()
		err = u.unpack(ctx, src, dir, &result, func(s *stage) error { return s.addAll() })
	}
	return conclude(result, url, err)
}

func (u Unpacker) unpack(ctx context.Context, src *source, dir string, result *fetch.Result, fill func(*stage) error) error {
	s, err := newStage(ctx, u, src, cmp.Or(dir, "."))
	if err != nil {
		return err
	}
	defer s.discard()
	err = fill(s)
	if result.Bytes = src.received(); err != nil {
		return err
	}
	result.Size = src.unpacked
	result.Status, err = s.publish()
	return err
}

func conclude(result fetch.Result, url string, err error) (fetch.Result, error) {
	result.URL = redacted(url)
	if result.Err = failure("extract", url, err); err != nil {
		result.Status = fetch.Failed
	}
	return result, result.Err
}

func failure(op, url string, err error) error {
	if fetched, ok := errors.AsType[*fetch.Error](err); ok {
		return fetched
	} else if err == nil {
		return nil
	}
	return &fetch.Error{Op: op, URL: redacted(url), Err: err}
}

func redacted(url string) string {
	u, err := uri.Parse(url)
	if err != nil {
		return ""
	}
	return u.Redacted()
}

func (u Unpacker) check() error {
	if u.Client == nil || u.StripComponents < 0 || u.MaxSize < 0 || u.MaxMembers < 0 {
		return fault.Invalid("an Unpacker needs a client, and its numbers cannot be negative")
	}
	return nil
}
