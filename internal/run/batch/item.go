package batch

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/format/filesize"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/run"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// item is one file of a batch, while it is planned. Only one goroutine uses it at a time.
type item struct {
	// Handle has its job's options and index.
	remote.Handle
	// op names the batch's action in errors.
	op string
	// url is nil for a job whose URL does not parse.
	url *uri.URL
	// variant is empty unless its job's options change what is downloaded. See [options.Options.Variant].
	variant string

	// trust is in whoever chose url, and so its fragment and sums.
	trust checksum.Trust
	sums  []checksum.Sum
	// These are as in [remote.File].
	mirrors []*uri.URL
	size    filesize.Size
	listed  *schemes.Info
	entry   *stream.Listed

	// dir is trusted, and name is confined to it.
	dir, name string
	// given has its job's folder and name as they were written, and not as this system holds them.
	given [2]string
	// named says that the caller chose the target or the folder that it is listed into, and nameIsOpen that the response will.
	named, nameIsOpen bool

	// claimed is the key under which it was given its name, or found to repeat another item.
	claimed  string
	isRepeat bool

	counted run.CountedFile
}

// newItem returns the item of a URL that the caller chose. The URL gives the name, if that is empty.
func newItem(h remote.Handle, op string, u *uri.URL, dir, name string) *item {
	it := &item{Handle: h, op: op, url: u, trust: checksum.Given, size: h.Options.Size, dir: dir, name: name, named: name != ""}
	if name == "" {
		it.name, it.nameIsOpen = run.LocalNames(h).File(u), h.Options.ServerName
	}
	return it
}

// child returns the item of a file at u that this one's page or folder has named, and so a server has chosen.
func (it *item) child(u *uri.URL, dir, name string) *item {
	child := newItem(it.Handle, it.op, u, dir, name)
	child.variant, child.given, child.trust = it.variant, it.given, it.TrustIn(it.url)
	return child
}

// expected returns the item's checksums. It leaves out the checksum files while the name is open.
func (it *item) expected() (checksum.Expected, error) {
	checks := &it.Options.Checks
	expected, err := checks.Direct(it.url, it.trust)
	for _, sum := range it.sums {
		expected = expected.With(sum, it.trust)
	}
	if err != nil || it.nameIsOpen {
		return expected, err
	}
	return checks.AddListed(expected, it.url, it.portable(it.name), filepath.ToSlash(it.name))
}

// checkPinned fails unless the item is one file that has a checksum.
func (it *item) checkPinned() error {
	if it.Options.Selection.Expands() {
		return fault.New(remote.ErrUnpinned, "the files of a folder, a pattern or a page have no checksums beforehand")
	}
	expected, err := it.expected()
	if hasNone := err == nil && expected.IsZero(); hasNone || errors.Is(err, checksum.ErrUnlisted) {
		return remote.ErrUnpinned
	}
	return err
}

func (it *item) hasOwnChecks() bool { return len(it.sums) > 0 || !it.size.IsZero() }

func (it *item) path() string { return filepath.Join(it.dir, it.name) }

// portable returns the item's path, or a part of it, as every system should know it.
func (it *item) portable(path string) string {
	return run.LocalNames(it.Handle).Portable(path, it.url, it.given[:]...)
}

// identity returns the same for two items if fetching one does for both.
func (it *item) identity() string {
	parts := []string{version.Unsigned(it.url).WithoutFragment().String(), it.size.String(), it.variant}
	for _, sum := range it.sums {
		parts = append(parts, sum.String())
	}
	return strings.Join(parts, " ")
}

// renames reports that the item will find a free name of its own.
func (it *item) renames() bool { return it.op == Download.Op && it.Options.IfExists == options.Rename }

func (it *item) skipped() transfer.Result {
	return transfer.Result{Index: it.Index, URL: it.url.Redacted(), Path: it.path(), Status: transfer.Skipped, Size: -1}
}

func (it *item) failed(err error) transfer.Result {
	result := transfer.Failure(it.op, it.url, err)
	if result.Index = it.Index; it.url != nil {
		result.Path = it.path()
	}
	return result
}
