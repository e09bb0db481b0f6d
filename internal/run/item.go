package run

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/download"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/format/filesize"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/internal/walk"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// item is one file to save. It has one owner at a time: the step that it is in.
type item struct {
	index int
	scope *Scope
	url   *uri.URL
	// home is the URL whose origin gets the caller's login and headers.
	home *uri.URL
	// trust is in whoever chose url, and so its fragment and sums.
	trust  checksum.Trust
	sums   []checksum.Sum
	listed *schemes.Info
	// entry is what the response must agree with, if anything.
	entry *stream.Listed
	// replaces is as in [download.Job].
	replaces fs.FileInfo
	// fallbacks and size are as in [download.Job].
	fallbacks []*uri.URL
	size      filesize.Size
	// roughTime is as in [download.Job].
	roughTime time.Time

	// dir is trusted, and name is confined to it.
	dir, name string
	// named says that the caller chose the target or the folder that it is listed into, and nameIsOpen that the response will.
	named, nameIsOpen bool

	// claimed is the key under which the ledger gave it its name, or found it to be a repeat.
	claimed  string
	isRepeat bool
}

// newItem returns the item of a URL that the caller chose. The URL gives the name, if that is empty.
func newItem(scope *Scope, u *uri.URL, dir, name string) *item {
	it := &item{scope: scope, url: u, home: u, trust: checksum.Given, dir: dir, name: name, named: name != ""}
	if name == "" {
		it.name = scope.Names.File(u)
		it.nameIsOpen = scope.ServerName
	}
	return it
}

// takePlaces adds the scope's fallbacks and size to a job's own.
func (it *item) takePlaces(fallbacks []string, size filesize.Size) error {
	it.size = cmp.Or(size, it.scope.Size)
	for _, text := range slices.Concat(fallbacks, it.scope.Fallbacks) {
		u, err := it.scope.Remote.Parse(text)
		if err != nil {
			return fmt.Errorf("a fallback: %w", err)
		}
		it.fallbacks = append(it.fallbacks, u)
	}
	return nil
}

// ErrUnpinned refuses a file that nothing would hold to its bytes.
var ErrUnpinned = fault.New(fault.Mark(fault.Pin, fault.ErrBlocked), "it has no checksum")

func (it *item) checkPinned() error {
	if it.scope.Selection.Expands() {
		return fault.New(ErrUnpinned, "the files of a folder, a pattern or a page have no checksums beforehand")
	}
	expected, err := it.expected()
	if errors.Is(err, checksum.ErrUnlisted) || err == nil && expected.IsZero() {
		return ErrUnpinned
	}
	return err
}

func (it *item) hasOwnChecks() bool { return len(it.sums) > 0 || !it.size.IsZero() }

func (it *item) path() string { return filepath.Join(it.dir, it.name) }

// identity is the same for two items if fetching one does for both.
func (it *item) identity() string {
	parts := []string{version.Unsigned(it.url).WithoutFragment().String(), it.size.String(), it.scope.Variant}
	for _, sum := range it.sums {
		parts = append(parts, sum.String())
	}
	return strings.Join(parts, " ")
}

// site gives access to the item's server, and numbers the replies for it.
func (it *item) site() walk.Site {
	site := it.scope.Remote.Site(it.home)
	site.Caller.Access.Index = it.index
	return site
}

// renames says that the item will find a name of its own.
func (it *item) renames() bool { return it.scope.Download.IfExists == download.Rename }

func (it *item) outcome() Outcome {
	return Outcome{Index: it.index, URL: it.url.Redacted(), Path: it.path(), Size: -1}
}

func (it *item) skipped() Outcome {
	outcome := it.outcome()
	outcome.Status = download.Skipped
	return outcome
}

func (it *item) failed(err error) Outcome {
	outcome := it.outcome()
	outcome.Err = fault.Before("download", it.url, err)
	return outcome
}
