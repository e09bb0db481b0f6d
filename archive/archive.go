// Package archive lists and unpacks the zip and tar archives at URLs. A tar may
// be plain, or compressed by gzip, bzip2, xz, zstd, LZ4 or LZMA. Any other file
// that is so compressed is an archive of one member, which has the URL's name
// without its suffix. The content decides the format. A format or codec that the
// package lacks is named in an error that matches [errors.ErrUnsupported].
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
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/holdback"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/uri"
)

const (
	defaultMaxSize    = 64 << 30
	defaultMaxMembers = 1_000_000
)

// Unpacker reads archives. Only Client is required. The options of each method
// apply to fetching the archive, so a checksum there verifies the archive as a whole.
// The methods that save also obey [fetch.WithDir], [fetch.WithIfExists],
// [fetch.WithMode], [fetch.WithSync] and [fetch.WithDryRun]. A dry run makes no request.
// Every method refuses [fetch.WithInclude] and [fetch.WithExclude] with [io/fs.ErrInvalid].
type Unpacker struct {
	Client *fetch.Client

	// StripComponents drops that many leading names from each path that
	// Extract writes. A member that has no more is left out.
	StripComponents int

	// IfExists says what to do about a file that differs from its member. An
	// identical one is always fine. [fetch.Update] replaces only a file that was
	// unpacked from the same URL and is untouched since. A call's other choice
	// by [fetch.WithIfExists] comes first.
	IfExists fetch.IfExists

	// OutsideLinks lets Extract make the symbolic links that could lead outside
	// its folder, which it otherwise leaves out. It never writes through one.
	OutsideLinks bool

	// Sync flushes each file to the disk before it is published. A file that
	// replaces another is always flushed.
	Sync bool

	// MaxSize caps the unpacked bytes, by default at 64 GiB. MaxMembers caps
	// the files, symlinks and folders, by default at a million.
	MaxSize    int64
	MaxMembers int

	// Logger, if not nil, is warned of what is left out, such as devices and some symlinks.
	Logger *slog.Logger

	// mode is the call's, or 0.
	mode fs.FileMode
}

// List yields an archive's members, in its own order. Each Name is a path with
// slashes. An error is the last item.
func (u Unpacker) List(ctx context.Context, url string, options ...fetch.Option) iter.Seq2[fetch.Info, error] {
	return func(yield func(fetch.Info, error) bool) {
		src, err := u.openForPart(ctx, url, options)
		if err == nil {
			defer src.close()
			err = src.walk(func(m *member) error {
				if m.size < 0 {
					if err := src.copy(io.Discard, m); err != nil {
						return err
					}
				}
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
			yield(fetch.Info{}, u.failure("list", url, err))
		}
	}
}

// CopyMember writes one member to w. Of a large zip on a server with ranges, it
// reads only the directory and that member. Otherwise it reads the whole archive.
//
// The member reaches w only once every check has passed. Until then, what passes
// 32 MiB waits in a private file in [os.TempDir]. A name that the archive has
// twice is refused with [io/fs.ErrExist].
func (u Unpacker) CopyMember(ctx context.Context, url, name string, w io.Writer, options ...fetch.Option) (n int64, err error) {
	return u.CopyMembers(ctx, url, []string{name}, w, options...)
}

// CopyMembers is [Unpacker.CopyMember] for one or more members, from one reading
// of the archive. They come in the archive's order, and a name given twice counts
// once. They are held back together, so w gets nothing if one is missing.
func (u Unpacker) CopyMembers(ctx context.Context, url string, names []string, w io.Writer, options ...fetch.Option) (n int64, err error) {
	if len(names) == 0 {
		return 0, u.failure("read", url, errNoNames)
	}
	src, err := u.openForPart(ctx, url, options)
	if err == nil {
		defer src.close()
		n, err = src.copyTo(distinct(names), w)
	}
	return n, u.failure("read", url, err)
}

func (src *source) copyTo(names []string, w io.Writer) (int64, error) {
	return holdback.Copy(src.ctx, w, func(held io.Writer) error {
		copied := make([]bool, len(names))
		return src.find(names, func(i int, m *member) error {
			if copied[i] {
				return fault.New(fs.ErrExist, "the archive has several versions of %s, and only saving it can pick the last", names[i])
			}
			copied[i] = true
			return src.copy(held, m)
		})
	})
}

// SaveMember saves one member at path, fetching it as [Unpacker.CopyMember] does.
// If path is empty or ends in a separator, the member's base name is added.
// Otherwise the caller has named the file: a symlink there is followed, and
// [fetch.Update] replaces the file unless it is edited meanwhile. A replaced
// file's mode and owner are kept. Of a path that a tar repeats, the last is saved.
//
// The error is also the result's Err.
func (u Unpacker) SaveMember(ctx context.Context, url, name, path string, options ...fetch.Option) (fetch.Result, error) {
	return u.save(ctx, url, []string{name}, path, options)
}

// SaveMembers saves one or more members in dir under their base names, from one
// reading of the archive. A name given twice counts once. Nothing is published if
// a member is missing ([io/fs.ErrNotExist]), or if a file is in the way or two
// members have one base name ([io/fs.ErrExist]).
//
// The result's Path is the folder, or the file if there is only one. Its Size is
// that of all the members, and the error is also its Err.
func (u Unpacker) SaveMembers(ctx context.Context, url string, names []string, dir string, options ...fetch.Option) (fetch.Result, error) {
	return u.save(ctx, url, distinct(names), asFolder(dir), options)
}

// save takes distinct names. If there are several, path is a folder.
func (u Unpacker) save(ctx context.Context, url string, names []string, path string, options []fetch.Option) (fetch.Result, error) {
	u, saving, err := u.obeying(url, options)
	if err := u.checkLocal(saving.Dir, path); err != nil {
		return u.conclude(fetch.Result{Size: -1}, url, err)
	}
	path = saving.Path(path)
	places, pathErr := destinationsOf(path, names)
	result := fetch.Result{Path: filepath.Clean(path), Size: -1}
	if len(places) == 1 {
		result.Path = places[0].path
	}
	err = cmp.Or(err, pathErr)
	if err != nil || saving.DryRun {
		result.Status = u.forecast(places)
		return u.conclude(result, url, err)
	}
	src, err := u.openForPart(ctx, url, options)
	if err != nil {
		return u.conclude(result, url, err)
	}
	defer src.close()
	to := places[0] // any others differ only in name
	if to.isStream {
		result.Size, err = disk.WriteStream(to.path, func(w io.Writer) (int64, error) { return src.copyTo(names, w) })
		result.Status, result.Bytes, result.ServedBy = fetch.Saved, src.received(), src.resource.ServedBy()
		return u.conclude(result, url, err)
	}
	err = u.unpack(ctx, src, to.dir, &result, func(s *stage) error {
		s.named, s.keepsModes = to.named, true
		return src.find(names, func(i int, m *member) error { return s.addFile(places[i].name, m) })
	})
	return u.conclude(result, url, err)
}

// forecast returns the status of a dry run.
func (u Unpacker) forecast(places []destination) fetch.Status {
	for _, to := range places {
		if _, err := os.Lstat(to.path); err != nil || u.IfExists != fetch.Skip {
			return fetch.Saved
		}
	}
	return fetch.Skipped
}

// Extract unpacks an archive into dir, and does not keep it. Files wait in a
// staging folder until the whole archive has arrived and passed any checksum.
// Times and, within the umask, permissions are kept, but not owners or setuid
// bits. A file that replaces another keeps that one's owner, and is as private.
//
// Nothing is published if a member or a hard link would lead outside dir
// ([fetch.ErrBlocked]), if a limit is passed ([fetch.ErrTooLarge]), or if a file
// is in the way or two members would get one name ([io/fs.ErrExist]). Of a path
// that a tar repeats, the last counts. The result's Size is the unpacked size,
// and the error is also its Err.
func (u Unpacker) Extract(ctx context.Context, url, dir string, options ...fetch.Option) (fetch.Result, error) {
	u, saving, err := u.obeying(url, options)
	if err := u.checkLocal(saving.Dir, dir); err != nil {
		return u.conclude(fetch.Result{Size: -1}, url, err)
	}
	result := fetch.Result{Path: cmp.Or(saving.Path(dir), "."), Size: -1}
	if err != nil || saving.DryRun {
		result.Status = fetch.Saved
		return u.conclude(result, url, err)
	}
	src, err := u.openWhole(ctx, url, append(slices.Clip(options), fetch.WithKeepInCache()))
	if err == nil {
		defer src.close()
		err = u.unpack(ctx, src, result.Path, &result, (*stage).addAll)
	}
	return u.conclude(result, url, err)
}

// obeying returns u as a call's options amend it. It also finds the caller's
// mistakes, which a dry run would not meet otherwise.
func (u Unpacker) obeying(url string, options []fetch.Option) (Unpacker, fetch.Saving, error) {
	saving, err := fetch.SavingOf(options...)
	u.IfExists = cmp.Or(saving.IfExists, u.IfExists)
	u.Sync = u.Sync || saving.Sync
	u.mode = saving.Mode
	if err == nil && saving.DryRun {
		_, err = u.parse(url)
	}
	return u, saving, cmp.Or(u.check(saving), err)
}

func (u Unpacker) unpack(ctx context.Context, src *source, dir string, result *fetch.Result, fill func(*stage) error) error {
	s, err := newStage(ctx, u, src, cmp.Or(dir, "."))
	if err != nil {
		return err
	}
	defer s.discard()
	err = fill(s)
	result.Bytes, result.ServedBy = src.received(), src.resource.ServedBy()
	if err != nil {
		return err
	}
	result.Size = src.unpacked
	result.Status, err = s.publish()
	return err
}

func (u Unpacker) conclude(result fetch.Result, url string, err error) (fetch.Result, error) {
	result.URL = u.redacted(url)
	result.Err = u.failure("extract", url, err)
	if err != nil {
		result.Status = fetch.Failed
	}
	return result, result.Err
}

func (u Unpacker) failure(op, url string, err error) error {
	if fetched, ok := errors.AsType[*fetch.Error](err); ok {
		return fetched
	} else if err == nil {
		return nil
	}
	return &fetch.Error{Op: op, URL: u.redacted(url), Err: err}
}

func (u Unpacker) redacted(url string) string {
	parsed, err := u.parse(url)
	if err != nil {
		return ""
	}
	return parsed.Redacted()
}

// parse keeps a store's key as it is typed. Any other URL is read without the
// client's charset, which is no part of the identity that is stored for it.
func (u Unpacker) parse(url string) (*uri.URL, error) {
	if u.Client == nil {
		return uri.Parse(url)
	}
	key, err := u.Client.Resolve(nil, url)
	if err == nil && key.Literal() {
		return key, nil
	}
	return uri.Parse(url)
}

func (u Unpacker) check(saving fetch.Saving) error {
	if u.Client == nil || u.StripComponents < 0 || u.MaxSize < 0 || u.MaxMembers < 0 {
		return fault.Invalid("an Unpacker needs a client, and its numbers cannot be negative")
	}
	if saving.Filtered {
		return fault.Invalid("include and exclude patterns do not apply to the members of an archive")
	}
	return nil
}
