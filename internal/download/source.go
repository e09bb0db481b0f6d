package download

import (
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
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// From this size, a connection of its own repays its handshake: HTTP/2's
// framing and flow control cost speed on a single large stream.
const hugeFile = 128 << 20

// source opens the first stream of each transfer.
type source struct {
	stream *stream.Source
	span   stream.Span
	// key identifies the job's bytes in what is stored, without storing the URL.
	// signedKey is what earlier releases stored, to whom a link's signature counted.
	key, signedKey  string
	partial, listed bool
	// kin are the keys of the job's other places.
	kin []string
	// opened is a stream from the start that nobody has read yet, or nil.
	opened *stream.Stream
}

func newSource(job Job, places []*stream.Source, settings *Settings) *source {
	u := job.Source.URL
	s := &source{
		stream: job.Source, span: stream.Span{Offset: settings.Offset, End: settings.End},
		signedKey: keyOf(u, settings), partial: settings.partial(), listed: job.Listed != nil,
	}
	s.key = s.signedKey
	if unsigned := version.Unsigned(u); unsigned != u {
		s.key = keyOf(unsigned, settings)
	}
	for _, place := range places {
		if place.URL != u {
			s.kin = append(s.kin, keyOf(version.Unsigned(place.URL), settings))
		}
	}
	return s
}

func keyOf(u *uri.URL, settings *Settings) string {
	id := u.WithUser(u.User(), "").WithoutFragment().String()
	if settings.partial() {
		id = fmt.Sprintf("%s %d-%d %t", id, settings.Offset, settings.End, settings.Decoded)
	}
	hash := sha256.Sum256([]byte(id))
	return hex.EncodeToString(hash[:16])
}

func (s *source) hasKey(stored string) bool { return stored == s.key || stored == s.signedKey }

func (s *source) hasKin(stored string) bool { return slices.Contains(s.kin, stored) }

// begin describes the source by starting its download, which open then takes up.
func (s *source) begin(ctx context.Context) (info schemes.Info, err error) {
	s.opened, err = s.stream.Open(ctx, s.span)
	if err != nil {
		return info, err
	}
	return s.opened.Info, nil
}

func (s *source) closeOpened() {
	if s.opened != nil {
		s.opened.Close()
		s.opened = nil
	}
}

// earlierRun returns what the draft, which may be nil, holds of this source, if that is usable.
func (s *source) earlierRun(draft draft) *partfile.Record {
	if draft == nil || s.partial {
		return nil
	}
	record, ok := draft.Record()
	joinable := record.Version.Provable() || s.stream.HasChecksum
	if ok && s.stream.HasChecksum && s.hasKin(record.Source) {
		record.Version = version.Stamp{Size: record.Version.Size} // another place's tag and time mean nothing here
	} else if !ok || !s.hasKey(record.Source) || !joinable {
		return nil
	}
	// Even a complete part must be shown to be the present version, so its
	// last byte is always asked for.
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
func (s *source) open(ctx context.Context, earlier *partfile.Record) (first *stream.Stream, have []partfile.Range, err error) {
	span := s.span
	if earlier != nil {
		s.closeOpened()
		have, span.Pin = earlier.Have, &earlier.Version
		if have[0].Offset == 0 {
			span.Offset = have[0].End
		}
	}
	first, err = s.takeOrOpen(ctx, span)
	if err != nil {
		return nil, nil, err
	}
	if earlier != nil && s.hasKin(earlier.Source) {
		own := s.stream.StampOf(first.Info)
		own.Size = first.Stamp.Size
		first.Stamp = own
	}
	if have != nil && first.Rewind() {
		have = nil
	}
	err = s.checkIsFile(first.Info)
	if err == nil && earlier != nil && !s.stream.MatchesListing(first.Info) {
		err = fault.New(schemes.ErrChanged, "the part from an earlier run is not of the version that is listed")
	}
	if err == nil && have != nil {
		err = s.stream.CheckSize(first.Stamp.Size)
	}
	if err != nil {
		first.Close()
		return nil, nil, err
	}
	return s.unshare(ctx, first, span), have, nil
}

func (s *source) takeOrOpen(ctx context.Context, span stream.Span) (*stream.Stream, error) {
	opened := s.opened
	if opened == nil {
		return s.stream.Open(ctx, span)
	}
	s.opened = nil
	return opened, nil
}

// unshare moves a huge file to a connection of its own, if one can be had.
func (s *source) unshare(ctx context.Context, first *stream.Stream, span stream.Span) *stream.Stream {
	worthwhile := first.Shared && first.Splittable() && first.Length() >= hugeFile && s.stream.Rate == nil
	if !worthwhile {
		return first
	}
	span.Pin, span.Admission, span.Exclusive = &first.Stamp, hostlimit.Extra, true
	own, err := s.stream.Open(ctx, span)
	if err != nil {
		return first
	}
	first.Close()
	own.MakePrimary()
	return own
}

func (s *source) checkIsFile(info schemes.Info) error {
	if info.Mode.IsDir() || s.listed && dispatch.LedToFolder(s.stream.URL, info) {
		return schemes.ErrIsDir
	}
	return nil
}
