package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/format/filesize"
	"github.com/fetch/fetch/internal/format/htmlpage"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// ErrUnpinned refuses a file that has no checksum, under the option Locked.
var ErrUnpinned = fault.New(fault.Mark(fault.Pin, fault.ErrBlocked), "it has no checksum")

// File is one file to read: where it is, and what its bytes must match.
type File struct {
	Handle
	URL *uri.URL
	// Mirrors are other URLs of the same file, in the order to try them.
	Mirrors  []*uri.URL
	Expected checksum.Expected
	Size     filesize.Size
	// Listed is the file's entry in a listing, or nil. Entry, if not nil, makes a response agree with that listing.
	Listed *schemes.Info
	Entry  *stream.Listed
	// Guard refuses an HTML page that is served instead of the file.
	Guard htmlpage.Guard
	// Paced says that a caller decides when the bytes are read.
	Paced bool
	// OnProgress may be nil. It may be called concurrently.
	OnProgress func(done, size int64)
}

// File returns the file at u, for a call that takes one URL and reads it at the caller's pace.
func (h Handle) File(u *uri.URL) (f *File, err error) {
	f = &File{Handle: h, URL: u, Size: h.Options.Size, Guard: h.NewGuard("", u), Paced: true}
	if f.Expected, err = h.ChecksumsOfOne(u); err != nil {
		return nil, err
	}
	f.Mirrors, err = h.ParseMirrors(nil)
	return f, err
}

// ChecksumsOfOne is [Handle.Checksums] for a call that takes one URL. It refuses options that choose other files than u.
func (h Handle) ChecksumsOfOne(u *uri.URL) (checksum.Expected, error) {
	if err := h.Options.Selection.CheckOne(u); err != nil {
		return checksum.Expected{}, err
	}
	return h.Checksums(u)
}

// Checksums returns those that the options, and u's own fragment, give the file at u.
func (h Handle) Checksums(u *uri.URL) (checksum.Expected, error) {
	expected, err := h.Options.Checks.For(u, checksum.Given)
	if h.Options.Locked && expected.IsZero() {
		err = ErrUnpinned
	}
	return expected, err
}

// NewGuard returns the guard for the file at u, which is to have that name or, if that is empty, u's own. It is off if the call accepts HTML pages.
func (h Handle) NewGuard(name string, u *uri.URL) htmlpage.Guard {
	inURL := dispatch.BaseName(u)
	return htmlpage.Guard{IsOn: !h.Options.AcceptHTML, Name: cmp.Or(name, inURL), NameInURL: inURL}
}

// Sources returns the source at the file's URL, and then one for each mirror. It does no I/O.
func (f *File) Sources() []*stream.Source {
	use := stream.Use{Checksums: &f.Expected, Paced: f.Paced, Listed: f.Entry}
	if f.Guard.IsOn {
		use.ContentCheck = &f.Guard
	}
	sources := []*stream.Source{f.Source(f.URL, use)}
	for _, mirror := range f.Mirrors {
		sources = append(sources, f.Source(mirror, use))
	}
	return sources
}

// GuardReplacing tells the guard about the file that this one would replace, so that a page never replaces data.
func (f *File) GuardReplacing(open func() (io.ReadCloser, error)) {
	f.Guard.Replaced = open
	if f.Listed != nil && !f.Listed.Approximate {
		f.Guard.ListedSize = max(f.Listed.Size, 0)
	}
}

// CheckSize fails unless the file may have that length. A negative length is unknown, and passes.
func (f *File) CheckSize(length int64) error {
	if length < 0 || f.Size.Allows(length) {
		return nil
	}
	return fault.New(fault.ErrChecksum, "it has %d bytes, where the list says %s", length, f.Size)
}

// briefAttempts is how many attempts a source gets while another is yet to be tried.
const briefAttempts = 2

// ParseMirrors parses a job's own mirrors, and then those of the options.
func (h Handle) ParseMirrors(own []string) (mirrors []*uri.URL, err error) {
	for _, text := range slices.Concat(own, h.Options.Mirrors) {
		u, err := h.Parse(text)
		if err == nil {
			err = h.CheckServed(u)
		}
		if err != nil {
			return nil, fmt.Errorf("a fallback: %w", err)
		}
		mirrors = append(mirrors, u)
	}
	return mirrors, nil
}

// TryMirrors calls try with each of a file's sources until one succeeds. Each first gets
// a few attempts, and those whose failure was transient then get all their attempts.
func (h Handle) TryMirrors(ctx context.Context, sources []*stream.Source, try func(*stream.Source) error) error {
	if len(sources) == 1 {
		return try(sources[0])
	}
	failures := make([]error, len(sources))
	for round := range 2 {
		for i, source := range sources {
			isLimited := i < len(sources)-1 && source.Budget.Attempts > briefAttempts
			isWorthRepeating := isLimited && fault.IsTransient(failures[i])
			if round > 0 && !isWorthRepeating {
				continue
			}
			fork := source.Fork()
			if round == 0 && isLimited {
				fork.Budget.Attempts = briefAttempts
			}
			err := try(fork)
			if ctx.Err() != nil || !mayDifferAtMirror(err) {
				return err
			}
			failures[i] = fault.Cause(fork.Failure("", err))
			h.Logger.InfoContext(ctx, "leaving a mirror", "url", source.URL.Redacted(), "cause", failures[i].Error())
		}
	}
	err := failures[0]
	for i, source := range sources[1:] {
		err = fmt.Errorf("%w; nor at %s: %w", err, source.URL.Redacted(), failures[i+1])
	}
	return err
}

// mayDifferAtMirror reports a failure that is the server's, so that another server could succeed.
func mayDifferAtMirror(err error) bool {
	isOurs := errors.Is(err, fault.ErrLocal) || errors.Is(err, fs.ErrExist)
	return err != nil && !isOurs && !errors.Is(err, fault.ErrNotModified)
}

// TryWithMirrors calls try with u, and then with each mirror that the options give, until one succeeds.
func (h Handle) TryWithMirrors(ctx context.Context, op string, u *uri.URL, try func(*uri.URL) error) error {
	mirrors, err := h.ParseMirrors(nil)
	if err != nil {
		return fault.Before(op, u, err)
	}
	sources := (&File{Handle: h, URL: u, Mirrors: mirrors}).Sources()
	for _, source := range sources {
		source.Budget.Attempts = 1 // try makes requests of its own, each with all its attempts
	}
	return fault.Before(op, u, h.TryMirrors(ctx, sources, func(source *stream.Source) error { return try(source.URL) }))
}
