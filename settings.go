package fetch

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/dispatch/health"
	"github.com/fetch/fetch/internal/dispatch/pins"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/format/filesize"
	"github.com/fetch/fetch/internal/run"
	"github.com/fetch/fetch/internal/run/reconcile"
	"github.com/fetch/fetch/internal/walk"
)

// settings are what a call's options say.
type settings struct {
	checks      checksum.Checks
	acceptHTML  bool
	revalidates bool
	offset, end int64
	// wholeRange says that a range was asked for, though it is the whole.
	wholeRange   bool
	maxSize      int64
	login        login
	publicHeader http.Header
	// jar is nil unless the call has one of its own.
	jar      http.CookieJar
	standing *health.Tracker
	pins     *pins.Map
	queues   bool
	// last is nil unless the call is only to read what has changed.
	last        *Info
	replies     func(Reply)
	decode      bool
	progress    func(Progress)
	segments    int
	segmentsSet bool
	cache       int64

	// fallbacks and size are those of one file.
	fallbacks                   []string
	size                        filesize.Size
	locked, renews, keepInCache bool
	// publicParams are the query parameters that a lock may hold, whatever they look like.
	publicParams []string

	saving               Saving
	serverName, keepPath bool
	keepEqual            bool
	jobs, shard, shards  int
	namesFirst           bool
	// failed is nil unless a batch is to list its failures.
	failed io.Writer

	selection walk.Selection

	// visit is nil unless the call is a batch that saves nothing.
	visit run.Visit

	// syncing is zero unless isSync.
	syncing reconcile.Settings
	isSync  bool

	// marks stand for the options whose values cannot be compared.
	marks []mark

	err error
}

func newSettings(options []Option) (*settings, error) {
	s := &settings{pins: new(pins.Map)}
	for _, option := range options {
		option(s)
	}
	s.checks.Partial = s.offset > 0 || s.end > 0
	s.saving.Filtered = !s.selection.Filter.IsZero()
	period := s.selection.Period
	s.require(period.IsZero() || !s.selection.Links, "a choice by age applies to the files of a folder, and not to a page's links")
	s.require(period.Before.IsZero() || period.After.Before(period.Before), "no file can be both that new and that old")
	s.require(s.isSync || s.syncing == reconcile.Settings{}, "only a sync deletes, moves or checks")
	if s.checks.Partial || s.decode {
		s.size = filesize.Size{} // it is that of the whole, as stored
	}
	if s.selection.Expands() {
		s.refuse(s.checkUnconditional())
	}
	return s, cmp.Or(s.err, s.selection.Filter.Validate())
}

func (s *settings) require(ok bool, problem string) {
	if !ok {
		s.refuse(fault.Invalid("%s", problem))
	}
}

func (s *settings) refuse(err error) { s.err = cmp.Or(s.err, err) }

// mark tells one value of an option from every other.
type mark uint64

const noJar mark = 0

var lastMark atomic.Uint64

// marked is for an option that holds a function, a jar or the like.
func marked(option Option) Option {
	m := mark(lastMark.Add(1))
	return func(s *settings) {
		s.marks = append(s.marks, m)
		option(s)
	}
}

// variant is equal for two settings only if a download under one does for the other.
func (s *settings) variant() [sha256.Size]byte {
	asked := fmt.Sprintf("%q %q %#v %v", s.login.header, s.publicHeader, s.login.credential, s.marks)
	taken := fmt.Sprint(s.offset, s.end, s.decode, s.maxSize, s.acceptHTML, s.checks.Given, s.saving, s.fallbacks, s.size)
	return sha256.Sum256([]byte(asked + taken))
}

// checkUnconditional is for the calls that read no one file.
func (s *settings) checkUnconditional() error {
	if s.last != nil {
		return fault.Invalid("only the reading of one file can depend on whether it has changed")
	}
	return nil
}

// checkOnePlace is for the calls that are about several files, or could not go on at another place.
func (s *settings) checkOnePlace() error {
	if len(s.fallbacks) > 0 {
		return fault.Mark(errors.ErrUnsupported, fault.Invalid("a fallback is for reading one whole file; in a batch, give it to that file's job"))
	}
	return nil
}
