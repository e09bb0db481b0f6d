package batch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filekind"
	"github.com/fetch/fetch/internal/base/printable"
	"github.com/fetch/fetch/internal/base/secret"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/format/urllist"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/uri"
)

// failedList writes the files that fail as a list of jobs, for the option FailedList.
type failedList struct {
	w io.Writer
	// isShared says that w is a file which others can read.
	isShared bool
	// unrepeatable and logins count the failures that the list cannot try again.
	unrepeatable, logins int
	// err is the first failure to write.
	err error
}

// listingFailures passes results on, and writes those that failed to the call's list.
func listingFailures(ctx context.Context, h remote.Handle, results iter.Seq[transfer.Result]) iter.Seq[transfer.Result] {
	return func(yield func(transfer.Result) bool) {
		l := &failedList{w: h.Options.FailedList}
		if file, ok := l.w.(*os.File); ok {
			info, err := file.Stat()
			l.isShared = err == nil && filekind.IsFile(info) && info.Mode()&0o044 != 0
		}
		for result := range results {
			if result.Err != nil {
				l.add(result)
			}
			if !yield(result) {
				return
			}
		}
		if err := l.finish(ctx, h.Logger); err != nil {
			yield(transfer.Failure("download", nil, err))
		}
	}
}

func (l *failedList) add(result transfer.Result) {
	failure, retry := printable.Line(result.Err.Error()), result.Retry
	if earlier, ok := errors.AsType[*urllist.UnrepeatableError](result.Err); ok {
		failure = earlier.Failure
	}
	isWritable := retry != nil && retry.Entry.CheckWritable() == nil
	if wouldLeak := isWritable && retry.HasCredential && l.isShared; !isWritable || wouldLeak {
		l.addUnrepeatable(failure)
		return
	}
	if retry.LacksLogin {
		l.logins++
	}
	l.write(retry.Entry.Append([]byte("# " + failure + "\n")))
}

func (l *failedList) addUnrepeatable(failure string) {
	l.unrepeatable++
	l.write(urllist.AppendFailure(nil, failure))
}

func (l *failedList) write(text []byte) {
	if l.err == nil {
		_, l.err = l.w.Write(text)
	}
}

// finish warns of what the list lacks, and returns any failure to write it.
func (l *failedList) finish(ctx context.Context, logger *slog.Logger) error {
	if ctx.Err() != nil { // the files that were never begun have no result
		l.addUnrepeatable("the run did not reach its end")
	}
	if l.unrepeatable > 0 {
		logger.WarnContext(ctx, "some failures cannot be tried again from their list, and need the same run again", "count", l.unrepeatable)
	}
	if l.logins > 0 {
		logger.WarnContext(ctx, "the list of failures leaves out the logins and signatures of URLs", "count", l.logins)
	}
	if l.err != nil {
		return fault.Local(fmt.Errorf("the list of failures: %w", l.err))
	}
	return nil
}

// retry returns the item as a line of a list for the same folder. It has no more rights
// than the item: a name that the URL gave is left to it, and untrusted input stays so. It has
// all the item's checksums, and is nil if a list could not hold the item to the same checks.
func (it *item) retry(failure error) *urllist.Retry {
	expected, err := it.expected()
	if err == nil && it.nameIsOpen {
		expected, err = it.Options.Checks.AddListed(expected, it.url, filepath.ToSlash(it.name))
	}
	// A checksum in the caller's own list would allow the step from TLS that was refused.
	wouldAllowDowngrade := errors.Is(failure, fault.AllowDowngrade) && !expected.IsZero()
	if canBeListed := err == nil && !expected.HasCustomCheck(); !canBeListed || wouldAllowDowngrade {
		return nil
	}
	entry := urllist.Entry{AsKey: storable(it.url), Dir: it.dir, Checksums: expected.Sums(), Size: it.size}
	if below, err := filepath.Rel(filepath.Clean(it.Options.Dir), filepath.Clean(it.dir)); err == nil {
		entry.Dir = below
	}
	if entry.Dir == "." {
		entry.Dir = ""
	}
	isServersChoice := !it.named && !it.trust.FromCaller
	isUntrusted := isServersChoice || it.url.Origin() != it.Home.Origin()
	if isUntrusted {
		entry.From = storable(it.Home)
	}
	if hasServersName := isUntrusted && !it.nameIsOpen; it.named || hasServersName {
		entry.Out = filepath.ToSlash(it.name)
	}
	entry.Dir = filepath.ToSlash(entry.Dir)
	for _, u := range it.mirrors {
		entry.Fallbacks = append(entry.Fallbacks, storable(u))
	}
	hasCredential := slices.ContainsFunc(append([]*uri.URL{it.url, it.Home}, it.mirrors...), func(u *uri.URL) bool {
		return len(secret.CredentialParams(version.Unsigned(u))) > 0
	})
	return &urllist.Retry{Entry: entry, LacksLogin: entry.AsKey != it.url.String(), HasCredential: hasCredential}
}

// storable returns u without its secrets. It keeps the fragment, which may hold a checksum.
func storable(u *uri.URL) string {
	shareable := version.Shareable(u)
	if u.HasFragment() {
		shareable = shareable.WithFragment(u.Fragment())
	}
	return shareable.String()
}
