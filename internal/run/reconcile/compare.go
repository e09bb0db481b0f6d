package reconcile

import (
	"regexp"
	"sync"
	"time"

	"github.com/fetch/fetch/internal/base/digest"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/schemes"
)

// This file decides whether the target has a file already. It does no I/O. docs/sync.md has the rules as a table.

// result is what some evidence says of two files.
type result int

const (
	// unknown means that only their content can tell.
	unknown result = iota
	same
	different
)

// memory is what earlier runs have noted of a file and its copy.
type memory int

const (
	notNoted memory = iota
	// notedEqual says that these very versions had the same bytes.
	notedEqual
	// notedOtherwise says that one of them has changed since, or that they differed.
	notedOtherwise
)

// facts are what is known of a file and its copy without reading either.
type facts struct {
	source, target schemes.Info
	memory         memory
	// written is when the source's inode last changed. It is zero unless the source is local.
	written time.Time
	now     time.Time

	sourceIsStore, targetIsStore, targetIsLocal bool
	// needsContent says that no time and no memory is evidence enough, as for a check or a move.
	needsContent bool
}

// recentTime is the age below which equal times may be chance, as of two files that one script wrote.
// It allows for a server that gives its times in a zone of its own.
const recentTime = 24 * time.Hour

func compare(f facts) result {
	source, target := f.source, f.target
	if differInSize(source, target) {
		return different
	}
	if isEmpty(source) && isEmpty(target) {
		return same
	}
	if r := f.byDigests(); r != unknown || f.needsContent {
		return r
	}
	hasTimes := hasExactTime(source) && hasExactTime(target)
	switch {
	case f.memory == notedEqual:
		return same
	case f.targetIsLocal && hasTimes && !isSameSecond(source.ModTime, target.ModTime):
		return different // or nearly always so, and copying costs no more than finding out
	case f.memory == notNoted && f.haveOneTime():
		return same
	}
	return unknown
}

func (f facts) byDigests() result {
	source, target := statedDigest(f.source), statedDigest(f.target)
	switch {
	case source != "" && source == target:
		return same
	case source.Contradicts(target):
		return different
	case f.sourceIsStore && f.targetIsStore && likeMD5().MatchString(version.TagOf(f.source)) && version.TagOf(f.source) == version.TagOf(f.target):
		return same
	}
	return unknown
}

// haveOneTime reports that the copy has the source's size and time, and that nothing hides a change behind them.
func (f facts) haveOneTime() bool {
	modified, kept := f.source.ModTime, f.target.ModTime
	if f.targetIsStore {
		kept = f.target.KeptTime
	}
	areExact := hasExactTime(f.source) && hasExactTime(f.target) && f.source.Size >= 0 && f.source.Size == f.target.Size
	if !areExact || !isSameSecond(modified, kept) || f.now.Sub(modified) < recentTime {
		return false
	}
	// The inode of a local copy always shows a later write: the one that dated it, or an edit.
	return !f.targetIsLocal && f.written.Unix() <= modified.Unix()
}

func differInSize(a, b schemes.Info) bool {
	return hasExactSize(a) && hasExactSize(b) && a.Size != b.Size
}

func hasExactSize(info schemes.Info) bool { return info.Size >= 0 && !info.Approximate }

func hasExactTime(info schemes.Info) bool { return !info.ModTime.IsZero() && !info.Approximate }

func isEmpty(info schemes.Info) bool { return hasExactSize(info) && info.Size == 0 }

func isSameSecond(a, b time.Time) bool { return !a.IsZero() && !b.IsZero() && a.Unix() == b.Unix() }

func statedDigest(info schemes.Info) digest.Digest {
	stated, _ := digest.Parse(info.Digest) // dispatch refuses one that is malformed
	return stated
}

// likeMD5 matches S3's ETags. One with a number is the MD5 of the parts' MD5s.
var likeMD5 = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[0-9a-f]{32}(-[0-9]+)?$`) })

// likelyDigest returns the stated digest, or else a tag that looks like an MD5. Bytes that match such
// a tag are the file's. A mismatch proves nothing, since an encrypted object's tag looks the same.
func likelyDigest(info schemes.Info) (d digest.Digest, isStated bool) {
	if stated := statedDigest(info); stated != "" {
		return stated, true
	}
	guess, _ := digest.Parse("md5:" + version.TagOf(info))
	return guess, false
}
