// Package version decides whether two descriptions of a resource are of the same version.
//
// It assumes that a handler reports what the server said, and makes no request.
package version

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/fetch/fetch/internal/base/digest"
	"github.com/fetch/fetch/internal/base/headerfield"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// A time says nothing of a change within its own resolution, so it proves a
// version only once that much has passed. FAT keeps times to 2 s; times with
// a fraction come from a kernel's clock, which advances in small steps.
const (
	coarseResolution = 2 * time.Second
	fineResolution   = 20 * time.Millisecond
)

// Stamp is what a server said about one version. It is stored as JSON.
type Stamp struct {
	// Tag is a handler's version, or a weak ETag.
	Tag string `json:"tag,omitempty"`
	// Strong says that Tag changes with every byte.
	Strong  bool      `json:"strong,omitempty"`
	Size    int64     `json:"size"`
	ModTime time.Time `json:"modified,omitzero"`
	// Settled says that ModTime was old enough that any later change would give another time.
	Settled bool `json:"settled,omitempty"`
	// Location is where redirects led, as the function [Location] gives it.
	Location string `json:"place,omitempty"`
	// Digest can tell two versions apart, but never proves that they are one.
	Digest digest.Digest `json:"digest,omitempty"`

	// MayBeStale is [schemes.Info.VersionMayBeStale]. It is not stored.
	MayBeStale bool `json:"-"`
}

// Of returns the stamp of a resource that was described just now.
func Of(info schemes.Info) Stamp {
	etag := headerfield.Get(info.Header, "Etag")
	// Web servers make an ETag of the size and time, so it is no better than they
	// are. Any other version is a handler's promise.
	promised := info.Version != "" && (etag == "" || !strings.HasPrefix(info.Version, etag))
	promised = promised && (info.URL == nil || info.URL.Scheme() != "file") // a local file's is made of a time too
	stored, _ := digest.Parse(info.Digest)                                  // dispatch refuses one that is malformed
	return Stamp{
		Digest:  stored,
		Tag:     cmp.Or(info.Version, etag),
		Strong:  info.Version != "",
		Size:    info.Size,
		ModTime: info.ModTime.UTC(),
		Settled: !info.ModTime.IsZero() && (promised || Unsettled(info) <= 0),

		MayBeStale: info.VersionMayBeStale,
	}
}

// Unsettled returns how long it will be until info's time can prove a version.
func Unsettled(info schemes.Info) time.Duration {
	resolution := coarseResolution
	if info.ModTime.Nanosecond() != 0 {
		resolution = fineResolution
	}
	// A time well ahead comes from a clock in another zone, not from a change.
	if age := ageOf(info, time.Now()); age > -resolution && age < resolution {
		return resolution - age
	}
	return 0
}

// recentWindow is how long after a change a file counts as one that a program may be rewriting.
const recentWindow = 10 * time.Minute

// IsRecent reports that the resource had been modified shortly before info was
// received. A time in the future counts too, if a clock in another zone explains it.
func IsRecent(info schemes.Info, received time.Time) bool {
	if info.ModTime.IsZero() {
		return false
	}
	age := ageOf(info, received)
	return age < recentWindow && age > -MaxZone
}

// ageOf goes by the server's own clock, if the reply has a Date.
func ageOf(info schemes.Info, received time.Time) time.Duration {
	if serverNow, ok := headerfield.Date(info.Header); ok {
		return serverNow.Sub(info.ModTime)
	}
	return received.Sub(info.ModTime)
}

// Fresh reports that the resource had only just changed, so that it could change
// again and keep its stamp.
func (s Stamp) Fresh() bool { return !s.ModTime.IsZero() && !s.Settled }

// Provable reports whether a later stamp could be proved to be of the same version.
func (s Stamp) Provable() bool { return !s.Fresh() && (s.Strong || s.Settled && s.Size >= 0) }

// Proves reports that later is certainly the version that s describes.
func (s Stamp) Proves(later Stamp) bool {
	if !s.Provable() || !s.ProvesSame(later) {
		return false
	}
	sameSize := s.Size >= 0 && s.Size == later.Size
	return s.Strong && later.Strong || sameSize && s.sameTime(later)
}

// ProvesSame reports that later resembles s at the same location, and that s is not [Stamp.Fresh]. That is enough
// to leave a whole file alone, though not to join parts.
func (s Stamp) ProvesSame(later Stamp) bool {
	return s.Resembles(later) && !s.Fresh() && s.Location == later.Location
}

// Resembles reports that later looks like the same version.
func (s Stamp) Resembles(later Stamp) bool {
	return !s.Contradicts(later) && (s.bothHaveTags(later) || s.sameTime(later))
}

func (s Stamp) bothHaveTags(later Stamp) bool { return s.Tag != "" && later.Tag != "" }

func (s Stamp) bothHaveTimes(later Stamp) bool { return !s.ModTime.IsZero() && !later.ModTime.IsZero() }

func (s Stamp) sameTime(later Stamp) bool {
	return !s.ModTime.IsZero() && s.ModTime.Equal(later.ModTime)
}

// Superseded reports that later describes the same resource, and another version of it.
func (s Stamp) Superseded(later Stamp) bool {
	haveValidators := s.bothHaveTags(later) || s.bothHaveTimes(later)
	return haveValidators && s.Location == later.Location && s.Contradicts(later)
}

// Contradicts reports evidence that later is another version.
func (s Stamp) Contradicts(later Stamp) bool {
	switch {
	case differInSize(s.Size, later.Size), s.hasOtherTag(later), s.Digest.Contradicts(later.Digest), s.IsRedated(later):
		return true
	case s.Strong && later.Strong:
		return false // servers behind one name often disagree on the time alone
	}
	return s.bothHaveTimes(later) && !s.ModTime.Equal(later.ModTime)
}

// IsRedated reports that later has another time, and a tag that therefore cannot prove it unchanged.
func (s Stamp) IsRedated(later Stamp) bool {
	return later.MayBeStale && s.bothHaveTimes(later) && later.ModTime.Unix() != s.ModTime.Unix()
}

// hasOtherTag reports that the tags differ. It allows for Apache, whose ETag is weak until the file is a second old.
func (s Stamp) hasOtherTag(later Stamp) bool {
	return s.bothHaveTags(later) && s.Tag != later.Tag && s.Tag != "W/"+later.Tag
}

// String names the version, or is empty if nothing could prove it.
func (s Stamp) String() string {
	switch {
	case s.Strong:
		return s.Tag
	case s.Provable():
		return fmt.Sprintf("%d@%s", s.Size, s.ModTime.Format(time.RFC3339Nano))
	}
	return ""
}

// Known is a version that a caller has seen, and need not read again.
type Known struct {
	info schemes.Info
	// etag and modified are the validators that a web server gave, or empty.
	etag, modified string
}

// Know returns the version that info describes. It returns nil if info was seen so soon after a
// change that a second change could have left the same time.
func Know(info schemes.Info) *Known {
	k := &Known{info: info, etag: headerfield.Get(info.Header, "Etag"), modified: headerfield.Get(info.Header, "Last-Modified")}
	if k.etag == "" && strings.HasSuffix(info.Version, `"`) {
		k.etag = info.Version
	}
	if info.ModTime.IsZero() {
		info.ModTime, _ = http.ParseTime(k.modified) // with none, the time stays unknown
	}
	if Of(info).Fresh() {
		return nil
	}
	return k
}

// Validators returns the fields that ask a web server whether it has another version.
func (k *Known) Validators() http.Header {
	fields := http.Header{}
	if k.etag != "" {
		fields.Set("If-None-Match", k.etag)
	}
	switch {
	case k.modified != "":
		fields.Set("If-Modified-Since", k.modified)
	case !k.info.ModTime.IsZero():
		fields.Set("If-Modified-Since", k.info.ModTime.UTC().Format(http.TimeFormat))
	}
	return fields
}

// TrustsNotModified reports whether a 304 reply from at proves that nothing has changed. A server that goes
// by the time also gives one for another file, or for an older file that has replaced this one.
func (k *Known) TrustsNotModified(at *uri.URL, reply http.Header) bool {
	modified := reply.Get("Last-Modified")
	byTimeAlone := k.etag == "" && k.modified != "" && modified != ""
	return k.isAt(at) && (!byTimeAlone || modified == k.modified)
}

// Is reports that info describes this version.
func (k *Known) Is(info schemes.Info) bool {
	etag := headerfield.Get(info.Header, "Etag")
	resized := k.info.Size > 0 && info.Size >= 0 && k.info.Size != info.Size
	switch {
	case resized, !k.isAt(info.URL):
		return false
	case k.etag != "" && etag != "":
		return k.etag == etag
	}
	return k.info.Version != "" && k.info.Version == Of(info).String()
}

// isAt reports that u names the resource that k is a version of.
func (k *Known) isAt(u *uri.URL) bool { return k.info.URL == nil || Location(k.info.URL, u) == "" }
