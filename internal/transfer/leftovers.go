package transfer

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fetch/fetch/internal/base/filekind"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/disk/journal"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// This file finds what killed uploads have left on a server, by their records. It never goes by a listing,
// which could not show whether a temporary file's writer is alive on another machine.

const (
	// minWorthKeeping is the size below which an upload is as well sent again.
	minWorthKeeping = 1 << 20
	// maxWorthKeeping is how long Google and Azure keep an unfinished upload.
	maxWorthKeeping = 7 * 24 * time.Hour
)

// recordKey identifies the URL that an upload writes. That of a folder, with a slash, starts those of its files.
func recordKey(u *uri.URL, segments []string) string {
	parts := []string{u.Origin()}
	for _, segment := range segments {
		parts = append(parts, url.PathEscape(segment))
	}
	return strings.Join(parts, "/")
}

// records returns those of the unfinished uploads, or nil if the folder's uploads leave none or the call may change nothing.
func (f *Folder) records() *journal.Folder {
	if f.URL == nil || !Can[schemes.Resumer](f) {
		return nil
	}
	if o := f.Remote.Options; o.DryRun || o.Check {
		return nil
	}
	return f.Remote.Uploads(f.URL)
}

// newJournal returns the journal of an upload of payload to the sender's target, or nil if it keeps none.
func (s *sender) newJournal(ctx context.Context, payload dispatch.Payload) *dispatch.Journal {
	if s.records == nil {
		return nil
	}
	upload := journal.Upload{Target: recordKey(s.target.URL, s.target.URL.Segments()), Source: s.sourcePath, Size: payload.Size}
	if payload.Rewind == nil {
		upload.Size = -1
	}
	return &dispatch.Journal{Next: func() dispatch.Record {
		if earlier := s.records.Claim(func(e journal.Entry) bool { return e.Target == upload.Target }); earlier != nil {
			return earlier
		}
		record := s.records.New(upload)
		if payload.Size >= minWorthKeeping {
			record.Warn = func(warning string) { s.logger.WarnContext(ctx, warning) }
		}
		return record
	}}
}

// FreshJournal returns the journal of a copy or a rename that the server makes to target, or nil if it keeps none. It
// first removes what killed ones have left beside it. An upload that could be resumed stays, since the server may yet refuse.
func (f *Folder) FreshJournal(ctx context.Context, target *uri.URL) *dispatch.Journal {
	records := f.records()
	if records == nil || f.IsLocal() || target.Origin() != f.URL.Origin() {
		return nil
	}
	change := journal.Upload{Target: recordKey(target, target.Segments()), Size: -1}
	f.discardBeside(ctx, target, func(e journal.Entry) bool { return e.Size < 0 })
	return &dispatch.Journal{Next: func() dispatch.Record { return records.New(change) }}
}

// sourcePath returns the absolute path of the item's source, or "" if that is no local file.
func (it *Item) sourcePath() (path string) {
	if it.Source != nil && it.Source.URL.Scheme() == "file" {
		path, _ = disk.Path(it.Source.URL)
	}
	if file, ok := it.Reader.(*os.File); ok && file != os.Stdin {
		path, _ = filepath.Abs(file.Name())
	}
	return path
}

// Leftovers chooses among the unfinished uploads whose runs have ended. Each value includes those before it.
type Leftovers int

const (
	// Orphaned ones have a local source that is gone, or has another size.
	Orphaned Leftovers = iota
	// NotWorthKeeping ones are small or old, or cannot be resumed.
	NotWorthKeeping
	// AllLeftovers is for a run that has brought the whole folder up to date.
	AllLeftovers
)

func (l Leftovers) include(e journal.Entry) bool {
	isWorthKeeping := e.Size >= minWorthKeeping && time.Since(e.ModTime) < maxWorthKeeping
	if l == AllLeftovers || isOrphaned(e) {
		return true
	}
	return l == NotWorthKeeping && !isWorthKeeping
}

func isOrphaned(e journal.Entry) bool {
	if e.Source == "" {
		return false
	}
	info, err := os.Stat(e.Source)
	return errors.Is(err, fs.ErrNotExist) || err == nil && filekind.IsFile(info) && info.Size() != e.Size
}

// DiscardLeftovers removes what killed uploads have left in the folder and below it. What cannot be removed is left for a later run.
func (f *Folder) DiscardLeftovers(ctx context.Context, which Leftovers) {
	if f.records() != nil {
		f.discardBeside(ctx, f.FolderURL(nil), which.include)
	}
}

// discardLeftovers removes what killed uploads have left of the target, which is now dealt with, and what is not worth
// keeping beside it. Any other may be wanted by the next command of the same script. A planner sees to its whole folder instead.
func (u *upload) discardLeftovers(ctx context.Context) {
	if u.sender.records == nil {
		return
	}
	target := u.sender.target.URL
	key := recordKey(target, target.Segments())
	u.item.Target.discardBeside(ctx, target, func(e journal.Entry) bool {
		return e.Target == key || u.item.Planned == nil && NotWorthKeeping.include(e)
	})
}

// discardBeside removes the wanted leftovers in the folder that holds u, or that u names with a slash. It then drops all expired records.
func (f *Folder) discardBeside(ctx context.Context, u *uri.URL, wanted func(journal.Entry) bool) {
	h := f.Remote
	records := h.Uploads(u)
	segments := u.Segments()
	folder := recordKey(u, segments[:max(len(segments)-1, 0)]) + "/"
	isWanted := func(e journal.Entry) bool { return strings.HasPrefix(e.Target, folder) && (e.IsExpired() || wanted(e)) }
	for ctx.Err() == nil {
		record := records.Claim(isWanted)
		if record == nil {
			dropExpired(ctx, records, h.Logger)
			return
		}
		if target, ok := urlOfKey(u, record.Target); ok && h.Transfer(target).Discard(ctx, record.Notes()) == nil {
			record.Remove()
		}
		record.Close()
	}
}

// urlOfKey returns the URL that has that [recordKey], and the origin and login of u.
func urlOfKey(u *uri.URL, key string) (_ *uri.URL, ok bool) {
	root, err := u.Resolve("/")
	if err != nil {
		return nil, false
	}
	segments := strings.Split(strings.TrimPrefix(key, u.Origin()+"/"), "/")
	for i, segment := range segments {
		segments[i] = uri.Unescape(segment)
	}
	target := root.Join(segments...)
	return target, slices.Equal(target.Segments(), segments)
}

// dropExpired removes the records that no run has come back for. It cannot remove their uploads, since the call's login is for its own target.
func dropExpired(ctx context.Context, records *journal.Folder, logger *slog.Logger) {
	for record := records.Claim(journal.Entry.IsExpired); record != nil; record = records.Claim(journal.Entry.IsExpired) {
		logger.WarnContext(ctx, "an upload that was interrupted long ago may have left a temporary file, or parts that the store bills for", "url", record.Target)
		record.Remove()
	}
}
