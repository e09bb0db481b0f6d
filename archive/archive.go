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
	"github.com/fetch/fetch/internal/base/localpath"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/uri"
)

const (
	defaultMaxSize    = 64 << 30
	defaultMaxMembers = 1_000_000
)

// Unpacker reads archives. Only Client is required. The options of each method
// apply to fetching the archive, so a checksum there verifies the archive as a whole.
// The methods that save also obey [fetch.WithDir], [fetch.WithIfExists],
// [fetch.WithMode], [fetch.WithFsync] and [fetch.WithDryRun]. A dry run makes no request.
// A file that has its member's bytes is always kept. [fetch.Update] replaces only one
// that was unpacked from the same URL and is untouched since.
// Every method refuses [fetch.WithInclude] and [fetch.WithExclude] with [io/fs.ErrInvalid].
type Unpacker struct {
	Client *fetch.Client

	// StripComponents drops that many leading names from each path that
	// Extract writes. A member that has no more is left out.
	StripComponents int

	// OutsideLinks lets Extract make the symbolic links that could lead outside
	// its folder, which it otherwise leaves out. It never writes through one.
	OutsideLinks bool

	// MaxSize caps the unpacked bytes, by default at 64 GiB. MaxMembers caps
	// the files, symlinks and folders, by default at a million.
	MaxSize    int64
	MaxMembers int

	// Logger, if not nil, is warned of what is left out, such as devices and some symlinks.
	Logger *slog.Logger
}

// List yields an archive's members, in its own order. Each Name is a path with
// slashes. An error is the last item.
func (u Unpacker) List(ctx context.Context, url string, opts ...fetch.Option) iter.Seq2[fetch.Info, error] {
	return func(yield func(fetch.Info, error) bool) {
		src, err := u.openForPart(ctx, url, opts)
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
			yield(fetch.Info{}, u.failure(ctx, "list", url, err))
		}
	}
}

// CopyMember writes one member to w. Of a large zip on a server with ranges, it
// reads only the directory and that member. Otherwise it reads the whole archive.
//
// The member reaches w only once every check has passed. Until then, what passes
// 32 MiB waits in a private file in [os.TempDir]. A name that the archive has
// twice is refused with [io/fs.ErrExist].
//
// Here and in the other methods, a name that no member has is read as a pattern with *, **, ?, [a-z] and {a,b}.
// It chooses every file that it matches: by the whole path or, if it has no slash, by the base name.
// The matches wait in such a private file until the archive has ended.
func (u Unpacker) CopyMember(ctx context.Context, url, name string, w io.Writer, opts ...fetch.Option) (n int64, err error) {
	return u.CopyMembers(ctx, url, []string{name}, w, opts...)
}

// CopyMembers is [Unpacker.CopyMember] for one or more members, from one reading
// of the archive. They come in the archive's order, and a name given twice counts
// once. They are held back together, so w gets nothing if one is missing.
func (u Unpacker) CopyMembers(ctx context.Context, url string, names []string, w io.Writer, opts ...fetch.Option) (n int64, err error) {
	if len(names) == 0 {
		return 0, u.failure(ctx, "read", url, errNoNames)
	}
	src, err := u.openForPart(ctx, url, opts)
	if err == nil {
		defer src.close()
		n, err = src.copyTo(distinct(names), w, "")
	}
	return n, u.failure(ctx, "read", url, err)
}

// copyTo writes the members that names choose to w. If w is the one file at path, they may be only one.
func (src *source) copyTo(names []string, w io.Writer, path string) (int64, error) {
	return holdback.Copy(src.ctx, w, func(held io.Writer) error {
		copied, last := map[string]bool{}, ""
		return src.find(names, func(name string, m *member) error {
			switch {
			case copied[name]:
				return fault.New(fs.ErrExist, "the archive has several versions of %s, and only saving it can pick the last", name)
			case path != "" && len(copied) > 0:
				return errCollision(last, name, path)
			}
			copied[name], last = true, name
			return src.copy(held, m)
		})
	})
}

// SaveMember saves one member at path, fetching it as [Unpacker.CopyMember] does.
// If path is empty or ends in a separator, the member's base name is added.
// Otherwise the caller has named the file: a symlink there is followed, and
// [fetch.Update] replaces the file unless it is edited meanwhile. A replaced
// file's mode and owner are kept. Of a path that a tar repeats, the last is saved.
// Two matches of a pattern that would be one file are [io/fs.ErrExist].
//
// The error is also the result's Err.
func (u Unpacker) SaveMember(ctx context.Context, url, name, path string, opts ...fetch.Option) (fetch.Result, error) {
	return u.save(ctx, url, []string{name}, path, opts)
}

// SaveMembers saves one or more members in dir under their base names, from one
// reading of the archive. A name given twice counts once. Nothing is published if
// a member is missing ([io/fs.ErrNotExist]), or if a file is in the way or two
// members have one base name ([io/fs.ErrExist]).
//
// The result's Path is the folder, or the file if there is only one. Its Size is
// that of all the members, and the error is also its Err.
func (u Unpacker) SaveMembers(ctx context.Context, url string, names []string, dir string, opts ...fetch.Option) (fetch.Result, error) {
	return u.save(ctx, url, distinct(names), asFolder(dir), opts)
}

// save takes distinct names. If there are several, path is a folder.
func (u Unpacker) save(ctx context.Context, url string, names []string, path string, opts []fetch.Option) (fetch.Result, error) {
	saving, err := u.savingOptions(url, opts)
	if err := u.checkLocal(saving.Dir, path); err != nil {
		return u.finish(ctx, fetch.Result{Size: -1}, url, err)
	}
	path = saving.Path(path)
	targets, pathErr := destinationsOf(path, names)
	result := fetch.Result{Path: filepath.Clean(path), Size: -1}
	if len(targets) == 1 {
		result.Path = targets[0].path
	}
	err = cmp.Or(err, pathErr)
	if err != nil || saving.DryRun {
		result.Status = dryRunStatus(targets, saving.IfExists)
		return u.finish(ctx, result, url, err)
	}
	src, err := u.openForPart(ctx, url, opts)
	if err != nil {
		return u.finish(ctx, result, url, err)
	}
	defer src.close()
	to := targets[0] // any others differ only in name
	if to.isStream {
		result.Size, err = disk.WriteStream(to.path, func(w io.Writer) (int64, error) { return src.copyTo(names, w, to.path) })
		result.Status, result.Bytes, result.ServedBy = fetch.Saved, src.received(), src.resource.ServedBy()
		return u.finish(ctx, result, url, err)
	}
	saved := map[string]bool{}
	err = u.unpack(ctx, saving, src, to.dir, &result, func(s *stage) error {
		s.named, s.keepsModes = to.named, true
		return src.find(names, func(name string, m *member) error {
			file := to.forMember(name)
			if saved[file.path] = true; len(saved) == 1 {
				result.Path = file.path
			} else {
				result.Path = filepath.Clean(path)
			}
			return s.addFile(file.name, m)
		})
	})
	return u.finish(ctx, result, url, err)
}

// dryRunStatus returns the status of a dry run.
func dryRunStatus(targets []destination, choice options.IfExists) fetch.Status {
	for _, to := range targets {
		if _, err := os.Lstat(to.path); err != nil || choice != options.Skip {
			return fetch.Saved
		}
	}
	return fetch.Skipped
}

// Extract unpacks an archive into dir, and does not keep it. Files wait in a
// staging folder until the whole archive has arrived and passed any checksum.
// Times and, within the umask, permissions are kept, but not owners or setuid
// bits. A file that replaces another keeps that one's owner, and is as private.
// On a disk that has no links, a symlink is left out with a warning, and a hard link becomes a copy.
//
// Nothing is published if a member or a hard link would lead outside dir
// ([fetch.ErrBlocked]), if a limit is passed ([fetch.ErrTooLarge]), or if a file
// is in the way or two members would get one name ([io/fs.ErrExist]). Of a path
// that a tar repeats, the last counts. The result's Size is the unpacked size,
// and the error is also its Err.
func (u Unpacker) Extract(ctx context.Context, url, dir string, opts ...fetch.Option) (fetch.Result, error) {
	saving, err := u.savingOptions(url, opts)
	if err := u.checkLocal(saving.Dir, dir); err != nil {
		return u.finish(ctx, fetch.Result{Size: -1}, url, err)
	}
	result := fetch.Result{Path: cmp.Or(saving.Path(dir), "."), Size: -1}
	if err != nil || saving.DryRun {
		result.Status = fetch.Saved
		return u.finish(ctx, result, url, err)
	}
	src, err := u.openWhole(ctx, url, append(slices.Clip(opts), fetch.WithKeepInCache()))
	if err == nil {
		defer src.close()
		err = u.unpack(ctx, saving, src, result.Path, &result, (*stage).addAll)
	}
	return u.finish(ctx, result, url, err)
}

// savingOptions returns what a call's options say about saving. It also finds
// the caller's mistakes, which a dry run would not otherwise.
func (u Unpacker) savingOptions(url string, opts []fetch.Option) (*options.Save, error) {
	o, err := options.New(options.OpExtract, opts)
	if err == nil && o.DryRun {
		_, err = u.parse(url)
	}
	return &o.Save, cmp.Or(u.check(), err)
}

func (u Unpacker) unpack(ctx context.Context, saving *options.Save, src *source, dir string, result *fetch.Result, fill func(*stage) error) error {
	s, err := newStage(ctx, u, saving, src, cmp.Or(dir, "."))
	if err != nil {
		return err
	}
	defer s.discard()
	err = fill(s)
	err = cmp.Or(s.backlog.wait(), err) // its members come earlier in the archive
	result.Bytes, result.ServedBy = src.received(), src.resource.ServedBy()
	if err != nil {
		return err
	}
	result.Size = src.unpacked
	result.Status, err = s.publish()
	return err
}

func (u Unpacker) finish(ctx context.Context, result fetch.Result, url string, err error) (fetch.Result, error) {
	result.URL = u.redacted(url)
	result.Err = u.failure(ctx, "extract", url, err)
	if err != nil {
		result.Status = fetch.Failed
	}
	return result, result.Err
}

func (u Unpacker) failure(ctx context.Context, op, url string, err error) error {
	if fetched, ok := errors.AsType[*fetch.Error](err); ok {
		return fetched
	} else if err == nil {
		return nil
	}
	return &fetch.Error{Op: op, URL: u.redacted(url), Err: fault.WithCause(ctx, err)}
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

func (u Unpacker) check() error {
	if u.Client == nil || min(int64(u.StripComponents), u.MaxSize, int64(u.MaxMembers)) < 0 {
		return fault.Invalid("an Unpacker needs a client, and its numbers cannot be negative")
	}
	return nil
}

// checkLocal refuses a URL as the folder of [fetch.WithDir], or as the path within it.
func (u Unpacker) checkLocal(dir, path string) error {
	var known []string
	if u.Client != nil {
		for _, scheme := range u.Client.Schemes() {
			known = append(known, scheme.Name)
		}
	}
	return cmp.Or(localpath.Check("the folder to save in", dir, known), localpath.Check("the path to unpack to", path, known))
}
