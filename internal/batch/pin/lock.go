// Package pin holds files to their checksums: it fills a lock file, and verifies a folder.
// Each is a visit that takes the place of a batch's downloads.
//
// It may assume that the batch gives each name to one job.
package pin

import (
	"bytes"
	"context"
	"crypto"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/download"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/format/urllist"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/uri"
)

// Lock is a lock file that is being added to. Visit is safe for concurrent use.
type Lock struct {
	// Renews reads the files that have a pin too. Rechecks does so for one that has checksums of other kinds.
	Renews, Rechecks bool

	path string
	// stored has the pins as they were read, by their paths.
	stored           map[string]urllist.Entry
	toldOfUncompared sync.Once

	// mu guards entries, which are by their paths.
	mu      sync.Mutex
	entries map[string]urllist.Entry
}

// ReadLock takes a missing file for an empty one.
func ReadLock(path string) (*Lock, error) {
	_, stored, err := readPins(path)
	if err != nil {
		return nil, err
	}
	return &Lock{path: path, stored: stored, entries: maps.Clone(stored)}, nil
}

// readPins returns a lock file's content, and its pins by their paths.
func readPins(path string) (content []byte, pins map[string]urllist.Entry, err error) {
	content, err = readIfThere(path)
	if err != nil {
		return nil, nil, err
	}
	entries, err := urllist.ReadLock(bytes.NewReader(content))
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	pins = map[string]urllist.Entry{}
	for _, entry := range entries {
		if other, taken := pins[pathOf(entry)]; taken && !isSamePin(other, entry) {
			return nil, nil, fault.Invalid("%s: lines %d and %d pin the same name", path, other.Line, entry.Line)
		}
		pins[pathOf(entry)] = entry
	}
	return content, pins, nil
}

func isSamePin(a, b urllist.Entry) bool { return a.AsKey == b.AsKey && a.Checksum == b.Checksum }

func readIfThere(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return content, fault.Local(err)
}

func pathOf(entry urllist.Entry) string { return filepath.ToSlash(filepath.Join(entry.Dir, entry.Out)) }

// Entries returns the pins, in the order of their paths.
func (l *Lock) Entries() []urllist.Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	return inOrder(l.entries)
}

func inOrder(pins map[string]urllist.Entry) (entries []urllist.Entry) {
	for _, path := range slices.Sorted(maps.Keys(pins)) {
		entries = append(entries, pins[path])
	}
	return entries
}

// Visit pins the job's file.
func (l *Lock) Visit(ctx context.Context, job download.Job, settings *download.Settings) (outcome download.Outcome, err error) {
	entry := entryFor(job)
	l.mu.Lock()
	old, isPinned := l.entries[pathOf(entry)]
	l.mu.Unlock()
	outcome = download.Outcome{Name: job.Name, Size: -1, Sum: old.Checksum}
	mustRead := true
	if isPinned && !l.Renews {
		if mustRead, err = l.checkKept(old, entry, job.Expected); err != nil {
			return outcome, err
		}
		job.Expected = job.Expected.With(old.Checksum, checksum.Given)
	}
	if mustRead {
		if err := hash(ctx, job, settings, &outcome); err != nil {
			return outcome, err
		}
	}
	entry.Checksum, outcome.Status = outcome.Sum, download.Unchanged
	switch {
	case !isPinned:
		outcome.Status = download.Saved
	case entry.Checksum != old.Checksum, entry.AsKey != old.AsKey:
		outcome.Status = download.Differs
	}
	if len(entry.Fallbacks) == 0 && entry.AsKey == old.AsKey {
		entry.Fallbacks = old.Fallbacks
	}
	if mustRead {
		for _, place := range append([]*stream.Source{job.Source}, job.Fallbacks...) {
			warnOfSecrets(ctx, settings.Logger, place.URL)
		}
	} else if len(job.Expected.Sums()) > 1 {
		l.toldOfUncompared.Do(func() {
			settings.Logger.WarnContext(ctx, "pins were kept without comparing them with the list's checksums of other kinds; renewing them does that")
		})
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries[pathOf(entry)] = entry
	return outcome, entry.CheckWritable()
}

// checkKept refuses a job that is at odds with its pin. Some checks can tell only from the bytes.
func (l *Lock) checkKept(old, entry urllist.Entry, expected checksum.Expected) (mustRead bool, err error) {
	if old.AsKey != entry.AsKey {
		return false, fault.New(fault.Mark(fault.Renew, fs.ErrExist), "the lock has another URL for %s", pathOf(entry))
	}
	for _, sum := range expected.Sums() {
		if sum.Algorithm() == crypto.SHA256 && sum != old.Checksum {
			return false, fault.New(fault.Mark(fault.Renew, fault.ErrChecksum), "the lock has %s, and not the %s that is given", old.Checksum, sum)
		}
		mustRead = mustRead || l.Rechecks && sum != old.Checksum
	}
	return mustRead || expected.HasJudge(), nil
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

// likeSecret matches a parameter that may be a login, or may as well choose the file.
var likeSecret = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)(token|passw|secret|key|auth)[^=&]*=`) })

func warnOfSecrets(ctx context.Context, logger *slog.Logger, u *uri.URL) {
	locked := version.Shareable(u)
	if locked.String() != u.WithoutFragment().String() {
		logger.WarnContext(ctx, "the lock leaves out this URL's login or signature", "url", u.Redacted())
	}
	if likeSecret().MatchString(locked.Query()) {
		logger.WarnContext(ctx, "the lock keeps this URL's query, which may hold a secret", "url", u.Redacted())
	}
}

func hash(ctx context.Context, job download.Job, settings *download.Settings, outcome *download.Outcome) error {
	r, err := download.Open(ctx, job, settings, download.Reading{Segments: 1, KeepsAny: true})
	if err != nil {
		return err
	}
	defer r.Close()
	hasher := sha256.New()
	size, err := io.Copy(hasher, struct{ io.Reader }{r}) // its WriteTo would hold bytes back
	if err != nil {
		return err
	}
	outcome.Sum, outcome.Size, outcome.ServedBy = checksum.SHA256(hasher), size, r.ServedBy
	if r.ServedBy != download.FromCache {
		outcome.Bytes = size
	}
	return nil
}
