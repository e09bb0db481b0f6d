package pin

import (
	"cmp"
	"context"
	"crypto"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"math"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/secret"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/download"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/format/filesize"
	"github.com/fetch/fetch/internal/format/urllist"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/uri"
)

// This file makes, keeps or renews the pin of one file. A pin has the file's SHA-256, and also the other checksums
// and the size that the file was checked by, so that a later run can compare those without reading it.

// Visit pins the job's file.
func (l *Lock) Visit(ctx context.Context, job download.Job, settings *download.Settings) (outcome download.Outcome, err error) {
	pin := entryFor(job)
	old := l.stored.at(pathOf(pin))
	isPinned := old.AsKey != ""
	outcome = download.Outcome{Name: job.Name, Status: download.Unchanged, Size: -1, Sum: pinOf(old)}
	if err := l.checkQueries(ctx, settings.Logger, job, old); err != nil {
		return outcome, err
	}
	isSameURL := pin.AsKey == old.AsKey || pin.AsKey == old.Latest
	if len(pin.Fallbacks) == 0 && isSameURL {
		pin.Fallbacks = old.Fallbacks
	}
	switch {
	case !isPinned || l.Renews:
		if isPinned && job.Guard != nil && job.Listed == nil {
			job.Guard.Replaced = func() (io.ReadCloser, error) { return nil, errors.ErrUnsupported } // which counts as data
		}
		pin, err = pinAnew(ctx, job, settings, pin, &outcome)
	case isSameURL:
		old.Fallbacks = pin.Fallbacks
		pin, err = keep(ctx, job, settings, old, &outcome)
	default:
		err = fault.New(fault.Mark(fault.Renew, fs.ErrExist), "the lock has another URL for %s", pathOf(pin))
	}
	if err != nil {
		return outcome, l.explainIfGone(err, old)
	}
	switch {
	case !isPinned:
		outcome.Status = download.Saved
	case pinOf(pin) != pinOf(old) && l.Renews, !isSameURL:
		outcome.Status = download.Differs
	case l.Renews: // the bytes are the same, so the old checks still hold
		others := slices.DeleteFunc(slices.Clone(old.Checksums), func(sum checksum.Sum) bool { return !sumBy(sum.Algorithm(), pin.Checksums).IsZero() })
		pin = withChecks(pin, others, old.Size)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries[pathOf(pin)] = &pin
	return outcome, pin.CheckWritable()
}

// CheckExists is a visit that fails if the file of a pin is gone, and changes nothing.
func (l *Lock) CheckExists(ctx context.Context, job download.Job, _ *download.Settings) (download.Outcome, error) {
	_, err := job.Source.Stat(ctx)
	return download.Outcome{Name: job.Name, Status: download.Skipped, Size: -1}, l.explainIfGone(err, l.stored.at(pathOf(entryFor(job))))
}

func (l *Lock) explainIfGone(err error, pin urllist.Entry) error {
	if pin.AsKey == "" || !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return fault.New(fs.ErrNotExist, "%w; to drop the pin of %s, delete its lines from %s", fault.Cause(err), pathOf(pin), l.path)
}

// pinAnew reads the file at its permalink, if it has one, so that the pin outlasts later versions.
func pinAnew(ctx context.Context, job download.Job, settings *download.Settings, pin urllist.Entry, outcome *download.Outcome) (urllist.Entry, error) {
	permalink, err := job.Source.Permalink(ctx)
	if err != nil {
		return pin, err
	}
	if fixed := version.Shareable(permalink).String(); fixed != pin.AsKey {
		job.Source, pin.AsKey, pin.Latest = job.Source.At(permalink), fixed, pin.AsKey
	}
	return read(ctx, job, settings, pin, outcome)
}

// keep holds a pin to the job's checks. It reads the file only if the pin cannot answer for one of them.
func keep(ctx context.Context, job download.Job, settings *download.Settings, pin urllist.Entry, outcome *download.Outcome) (urllist.Entry, error) {
	mustRead := job.Expected.HasCustomCheck() || pinOf(pin).IsZero()
	for _, given := range job.Expected.Sums() {
		pinned := sumBy(given.Algorithm(), pin.Checksums)
		if !pinned.IsZero() && pinned.String() != given.String() {
			return pin, fault.New(errOutdated, "the lock has %s, and not the %s that is given", pinned, given)
		}
		mustRead = mustRead || pinned.IsZero()
	}
	length, err := strconv.ParseInt(pin.Size.String(), 10, 64)
	if err == nil && !job.Size.Allows(length) {
		return pin, fault.New(errOutdated, "the lock has %d bytes, and not the %s that the list gives", length, job.Size)
	}
	if lacksSize := err != nil && !job.Size.IsZero(); !mustRead && !lacksSize {
		return pin, nil
	}
	for _, sum := range pin.Checksums {
		job.Expected = job.Expected.With(sum, checksum.Given)
	}
	if pin.Latest != "" {
		permalink, err := uri.Parser{Literal: job.Source.URL.Literal()}.Resolve(nil, pin.AsKey)
		if err != nil {
			return pin, err
		}
		job.Source = job.Source.At(permalink)
	}
	pin, err = read(ctx, job, settings, pin, outcome)
	if errors.Is(err, fault.ErrChecksum) && !job.Expected.HasCustomCheck() {
		err = fault.Mark(fault.Renew, fault.Cause(err))
	}
	return pin, err
}

var errOutdated = fault.Mark(fault.Renew, fault.ErrChecksum)

// read hashes the job's file, and adds to the pin all that the file has matched.
func read(ctx context.Context, job download.Job, settings *download.Settings, pin urllist.Entry, outcome *download.Outcome) (urllist.Entry, error) {
	r, err := download.Open(ctx, job, settings, download.Reading{Segments: 1, KeepsAny: true})
	if err != nil {
		return pin, err
	}
	defer r.Close()
	hasher := sha256.New()
	length, err := io.Copy(hasher, struct{ io.Reader }{r}) // its WriteTo would hold bytes back
	if err != nil {
		return pin, err
	}
	outcome.Sum, outcome.Size, outcome.ServedBy = checksum.SHA256(hasher), length, r.ServedBy
	if r.ServedBy != download.FromCache {
		outcome.Bytes = length
	}
	warnOfLogins(ctx, settings.Logger, job)
	if !job.Size.IsZero() {
		pin.Size = filesize.Exact(length)
	}
	return withChecks(pin, append([]checksum.Sum{outcome.Sum}, job.Expected.Sums()...), pin.Size), nil
}

// withChecks adds checks to a pin. The SHA-256 comes last, since a reader may take only the last checksum.
func withChecks(pin urllist.Entry, sums []checksum.Sum, size filesize.Size) urllist.Entry {
	rank := func(sum checksum.Sum) int {
		if sum.Algorithm() == crypto.SHA256 {
			return math.MaxInt
		}
		return int(sum.Algorithm())
	}
	all := slices.Concat(pin.Checksums, sums)
	slices.SortStableFunc(all, func(a, b checksum.Sum) int { return cmp.Compare(rank(a), rank(b)) })
	pin.Checksums, pin.Size = slices.CompactFunc(all, func(a, b checksum.Sum) bool { return a.String() == b.String() }), cmp.Or(pin.Size, size)
	return pin
}

func entryFor(job download.Job) urllist.Entry {
	entry := urllist.Entry{AsKey: withoutSecrets(job.Source), Out: job.Folder.Join(job.Name)}
	if !filepath.IsLocal(entry.Out) {
		entry.Dir, entry.Out = filepath.ToSlash(job.Folder.Path), job.Name
	}
	entry.Out = filepath.ToSlash(entry.Out)
	for _, fallback := range job.Fallbacks {
		entry.Fallbacks = append(entry.Fallbacks, withoutSecrets(fallback))
	}
	return entry
}

func withoutSecrets(source *stream.Source) string { return version.Shareable(source.URL).String() }

func sourcesOf(job download.Job) []*stream.Source {
	return append([]*stream.Source{job.Source}, job.Fallbacks...)
}

// checkQueries refuses a URL whose query may hold a credential, and only warns if the lock has that URL already.
// To remove the parameter would be a guess, since it may as well choose the file.
func (l *Lock) checkQueries(ctx context.Context, logger *slog.Logger, job download.Job, old urllist.Entry) error {
	for _, source := range sourcesOf(job) {
		u := version.Shareable(source.URL)
		names := slices.DeleteFunc(secret.CredentialParams(u), func(name string) bool { return slices.Contains(l.PublicParams, name) })
		switch {
		case len(names) == 0:
		case u.String() == old.AsKey, slices.Contains(old.Fallbacks, u.String()):
			l.warnedOfQuery.Do(func() {
				logger.WarnContext(ctx, "the lock already has a query that may be a credential; if it is one, revoke it", "url", u.Redacted())
			})
		default:
			return fault.New(fault.Mark(fault.KeepQuery, fault.ErrBlocked), "the query parameter named %.40q may be a credential, and a lock file is made to be shared", names[0])
		}
	}
	return nil
}

func warnOfLogins(ctx context.Context, logger *slog.Logger, job download.Job) {
	for _, source := range sourcesOf(job) {
		if withoutSecrets(source) != source.URL.WithoutFragment().String() {
			logger.WarnContext(ctx, "the lock leaves out this URL's login or signature", "url", source.URL.Redacted())
		}
	}
}
