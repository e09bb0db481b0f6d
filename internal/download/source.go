package download

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/disk/partfile"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/dispatch/hostlimit"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// From this size, a connection of its own repays its handshake: HTTP/2's
// framing and flow control cost speed on a single large stream.
const hugeFile = 128 << 20

// Source is one of a file's URLs, its own or a mirror's, while a download tries it. Only one goroutine uses it.
type Source struct {
	Stream *stream.Source
	// key is empty until [Source.Key] is first called.
	key string

	file *remote.File
	// all has the file's own source and then its mirrors.
	all  []*stream.Source
	span stream.Span
	// opened is a stream from the start that nobody has read yet, or nil.
	opened *stream.Stream
}

// TrySources calls try with each of the file's sources until one succeeds. op names the operation in the error.
func TrySources(ctx context.Context, op string, file *remote.File, try func(*Source) error) error {
	all := file.Sources()
	err := file.TryMirrors(ctx, all, func(current *stream.Source) error {
		s := newSource(file, all, current)
		defer s.CloseOpened()
		return try(s)
	})
	return all[0].Failure(op, err)
}

func newSource(file *remote.File, all []*stream.Source, current *stream.Source) *Source {
	read := &file.Options.Read
	return &Source{Stream: current, file: file, all: all, span: stream.Span{Offset: read.Offset, End: read.End, Last: read.Last}}
}

// Key identifies the URL, the account and the range in part records and origin attributes, which never hold the URL itself.
func (s *Source) Key() string {
	if s.key == "" {
		s.key = currentKey(s.Stream, &s.file.Options.Read)
	}
	return s.key
}

// IsKeyOf reports that a stored key is that of the whole file at source.
func IsKeyOf(source *stream.Source, stored string) bool {
	return isKeyOf(source, &options.Read{}, stored)
}

func currentKey(source *stream.Source, read *options.Read) string {
	return keyOf(version.Unsigned(source.URL), source.Account(), read)
}

// isKeyOf also takes the keys of earlier releases: they leave out the call's user, and in format 1 a signed URL's signature counts.
func isKeyOf(source *stream.Source, read *options.Read, stored string) bool {
	if stored == currentKey(source, read) {
		return true
	}
	earlier := dispatch.Account{Handler: source.Account().Handler}
	return stored == keyOf(version.Unsigned(source.URL), earlier, read) || stored == keyOf(source.URL, earlier, read)
}

func keyOf(u *uri.URL, account dispatch.Account, read *options.Read) string {
	id := account.Prefix() + u.WithUser(u.User(), "").WithoutFragment().String()
	if read.IsRangeOrDecoded() {
		id = fmt.Sprintf("%s %d-%d %t", id, read.Offset, read.End, read.Decode)
	}
	if read.Last > 0 {
		id = fmt.Sprintf("%s last %d", id, read.Last)
	}
	hash := sha256.Sum256([]byte(id))
	return hex.EncodeToString(hash[:16])
}

// IsKeyOfFile reports that a stored key is that of this source or of another of the file's URLs.
func (s *Source) IsKeyOfFile(stored string) bool { return s.isOwnKey(stored) || s.isMirrorKey(stored) }

func (s *Source) isOwnKey(stored string) bool {
	return stored == s.Key() || isKeyOf(s.Stream, &s.file.Options.Read, stored)
}

func (s *Source) isMirrorKey(stored string) bool {
	return slices.ContainsFunc(s.all, func(other *stream.Source) bool {
		return other.URL != s.Stream.URL && isKeyOf(other, &s.file.Options.Read, stored)
	})
}

// servedBy returns the redacted URL of a mirror, or nothing for the file's own URL.
func (s *Source) servedBy() string {
	if s.Stream.URL == s.all[0].URL {
		return ""
	}
	return s.Stream.URL.Redacted()
}

// laterMirrors returns the mirrors that may each give a segment, which is safe only if a checksum verifies the whole.
func (s *Source) laterMirrors() (later []*stream.Source) {
	at := slices.IndexFunc(s.all, func(other *stream.Source) bool { return other.URL == s.Stream.URL })
	for _, mirror := range s.all[at+1:] {
		if s.Stream.HasChecksum && mirror.HasChecksum {
			later = append(later, mirror.Fork())
		}
	}
	return later
}

// maxSegments returns the origin's own limit on connections, or else the client's.
func (s *Source) maxSegments() int { return cmp.Or(s.Stream.OwnConnections(), s.file.Connections) }

// segments returns how many connections the caller chose. 0 adds them while they help.
func (s *Source) segments() int {
	if chosen := s.file.Options.Segments; chosen != nil {
		return min(*chosen, s.maxSegments())
	}
	return 0
}

// Begin describes the file by starting its download, which [Source.Save] then continues.
func (s *Source) Begin(ctx context.Context) (info schemes.Info, err error) {
	if s.opened == nil {
		if s.opened, err = s.Stream.Open(ctx, s.span); err != nil {
			return info, err
		}
	}
	return s.opened.Info, nil
}

// HasBegun reports that [Source.Begin] has left a download open.
func (s *Source) HasBegun() bool { return s.opened != nil }

// CloseOpened ends the download that [Source.Begin] has started, if any.
func (s *Source) CloseOpened() {
	if s.opened != nil {
		s.opened.Close()
		s.opened = nil
	}
}

// CanResume reports that draft, which may be nil, has bytes that this source could continue.
func (s *Source) CanResume(draft Draft) bool { return s.resumableRecord(draft) != nil }

// resumableRecord returns the draft's record, trimmed to the byte ranges that need not be fetched again. It returns nil if this source cannot
// continue the draft: that takes a checksum, or else the same URL and a stored version that a later response can be proved to match.
func (s *Source) resumableRecord(draft Draft) *partfile.Record {
	if draft == nil || s.file.Options.IsRangeOrDecoded() {
		return nil
	}
	record, ok := draft.Record()
	switch hasChecksum := s.Stream.HasChecksum; {
	case !ok:
		return nil
	case hasChecksum && s.isMirrorKey(record.Source):
		record.Version = version.Stamp{Size: record.Version.Size} // another server's tag and time mean nothing here
	case !s.isOwnKey(record.Source), !hasChecksum && !record.Version.Provable():
		return nil
	}
	// Even a draft that is complete, or may be since its size is unknown, must be shown to be the present
	// version, so its last byte is fetched again. A record always has at least one range.
	last := &record.Have[len(record.Have)-1]
	if last.End == record.Version.Size || record.Version.Size < 0 {
		last.End--
	}
	if last.End == last.Offset {
		record.Have = record.Have[:len(record.Have)-1]
	}
	if len(record.Have) == 0 {
		return nil
	}
	return &record
}

// open returns the first stream, and those ranges of an earlier run that it continues.
func (s *Source) open(ctx context.Context, earlier *partfile.Record) (first *stream.Stream, have []partfile.Range, err error) {
	span := s.span
	if earlier != nil {
		s.CloseOpened()
		have, span.Pin = earlier.Have, &earlier.Version
		if have[0].Offset == 0 {
			span.Offset = have[0].End
		}
	}
	if first, s.opened = s.opened, nil; first == nil {
		if first, err = s.Stream.Open(ctx, span); err != nil {
			return nil, nil, err
		}
	}
	if earlier != nil && s.isMirrorKey(earlier.Source) {
		own := s.Stream.StampOf(first.Info)
		own.Size = first.Stamp.Size
		first.Stamp = own
	}
	if have != nil && first.Rewind() {
		have = nil
	}
	err = s.CheckIsFile(first.Info)
	continuesUnlisted := earlier != nil && !s.Stream.MatchesListing(first.Info)
	if err == nil && continuesUnlisted {
		err = fault.New(schemes.ErrChanged, "the part from an earlier run is not of the version that is listed")
	}
	if err == nil && have != nil {
		err = s.Stream.CheckSize(first.Stamp.Size)
	}
	if err != nil {
		first.Close()
		return nil, nil, err
	}
	return s.unshare(ctx, first, span), have, nil
}

// unshare moves a huge file from a multiplexed connection to one of its own, if one is free.
func (s *Source) unshare(ctx context.Context, first *stream.Stream, span stream.Span) *stream.Stream {
	isHugeAndShared := first.Shared && first.Length() >= hugeFile
	canMove := first.Splittable() && s.Stream.Rate == nil
	if !isHugeAndShared || !canMove {
		return first
	}
	span.Pin, span.Admission, span.Exclusive = &first.Stamp, hostlimit.Extra, true
	own, err := s.Stream.Open(ctx, span)
	if err != nil {
		return first
	}
	first.Close()
	own.MakePrimary()
	return own
}

// CheckIsFile returns [schemes.ErrIsDir] if info describes a folder, or a listed file was redirected to one.
func (s *Source) CheckIsFile(info schemes.Info) error {
	ledToFolder := s.file.Listed != nil && dispatch.LedToFolder(s.Stream.URL, info)
	if info.Mode.IsDir() || ledToFolder {
		return schemes.ErrIsDir
	}
	return nil
}
