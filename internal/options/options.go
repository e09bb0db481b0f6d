// Package options holds what the public options of one call say, and the table
// of the operations that take each option. Every layer reads the same [Options].
//
// The root package's With functions document what each field means.
package options

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/localpath"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/dispatch/health"
	"github.com/fetch/fetch/internal/dispatch/pins"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/format/filesize"
	"github.com/fetch/fetch/internal/walk"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Options is the result of applying one call's options. Its fields are grouped
// by what they affect, so that a new one needs no entry in [Options.ForTarget] or [Options.Variant].
// It does not change after [New], so goroutines may share it.
type Options struct {
	// Op is the call's operation.
	Op Op

	Login        Login
	PublicHeader http.Header
	Tenants      dispatch.Tenants
	// Jar is nil unless the call has a cookie jar of its own.
	Jar     http.CookieJar
	MaxSize int64

	Read
	Save
	Batch
	Sync
	Remove
	Lock

	// The rest change how the work is done or reported, and not its result.

	// Health and Pins are nil outside a batch.
	Health *health.Tracker
	Pins   *pins.Map
	// Segments is nil unless the caller chose a number of connections for each file.
	Segments           *int
	ReadAtCache        int64
	Queue, KeepInCache bool
	Progress           func(Progress)
	Replies            func(schemes.Reply)
	// IsJobsProgress says that Progress is a job's own, and not that of its batch.
	IsJobsProgress bool

	// ids stand for the options whose values cannot be compared, such as functions.
	ids []ID
	// err is the first invalid option's.
	err error
}

// Read says which bytes of a source to read, and how to verify them.
type Read struct {
	Checks checksum.Checks
	Locked bool
	// Offset and End select a range. End is 0 for the end of the file.
	Offset, End int64
	// Last, if not 0, selects that many bytes at the end instead.
	Last int64
	// WholeRange says that a range was asked for, though it is the whole file.
	WholeRange                     bool
	Decode, AcceptHTML, Revalidate bool
	// IfChanged is nil unless the source is to be read only if it is no longer this version.
	IfChanged *schemes.Info
	// Mirrors are other URLs of the call's one file, and Size is the length that it must have.
	Mirrors []string
	Size    filesize.Size
}

// IsRangeOrDecoded reports that the bytes read are not the whole file as it is stored.
// Such a download cannot be resumed, split or cached.
func (r *Read) IsRangeOrDecoded() bool { return r.Checks.Partial || r.Decode }

// Save says where and how files are written.
type Save struct {
	Dir      string
	IfExists IfExists
	// Mode is 0 unless the caller chose the permissions.
	Mode                     fs.FileMode
	Fsync, DryRun, KeepEqual bool
	ServerName, KeepPath     bool
}

// Path returns path below Dir, unless it is absolute or is there already. It keeps a trailing separator.
func (s *Save) Path(path string) string {
	if s.Dir == "" || localpath.IsRooted(path) {
		return path
	}
	within, err := filepath.Rel(s.Dir, path)
	if err == nil && filepath.IsLocal(within) {
		return path
	}
	return filepath.Clean(s.Dir) + string(filepath.Separator) + path
}

// IfExists says what to do about an existing target. The values are the public ones.
type IfExists int

// The choices for an existing target.
const (
	Update IfExists = iota
	Skip
	Overwrite
	Rename
	Fail
)

// NeverReplaces reports that an existing target stays, whatever it holds.
func (c IfExists) NeverReplaces() bool { return c != Update && c != Overwrite }

// Batch says which files a run takes, and how many at once.
type Batch struct {
	Selection           walk.Selection
	Jobs, Shard, Shards int
	NamesFirst          bool
	// HasInclude says that the caller has given patterns to include, though perhaps an empty list of them.
	HasInclude bool
	// FailedList is nil unless the failures are to be written as a list of jobs.
	FailedList io.Writer
}

// Sync says what a sync may do besides copy.
type Sync struct {
	Delete, Move, Check bool
	// MaxDelete is nil if the default limit on deletions applies.
	MaxDelete *int
}

// Remove says what a removal of many files must spare.
type Remove struct {
	// Protected are paths of local files.
	Protected []string
	// GuardsRoots says that neither MaxDelete nor a pattern to exclude allows emptying a root.
	GuardsRoots bool
}

// Lock says how a lock file is updated.
type Lock struct {
	Renew bool
	// KeepQuery names the query parameters that may be stored, even if they look like credentials.
	KeepQuery []string
}

// Progress has the fields of the public Progress.
type Progress struct {
	Index      int
	URL, Path  string
	Done, Size int64

	FilesDone, Files int
	BytesDone, Bytes int64
}

// plainOpen serves every Open that has no options. For a small file, making and checking them would be a tenth of the work.
var plainOpen = &Options{Op: OpOpen}

// New applies a call's options in order, and checks that op takes them.
func New[Option ~func(*Options)](op Op, given []Option) (*Options, error) {
	if len(given) == 0 && op == OpOpen {
		return plainOpen, nil
	}
	o := apply(given)
	o.Op = op
	if err := o.checkTaken(op, false); err != nil {
		return o, err
	}
	o.Require(o.MaxDelete == nil || o.Delete || op == OpRemoveAll, "a limit on deletions is for a sync that deletes")
	if filter := o.Selection.Filter; o.Delete || o.Move || op == OpRemoveAll {
		o.Require(!o.HasInclude || len(filter.Include) > 0, "the list of patterns to include is empty, so any file could be removed")
		o.Require(!slices.Contains(filter.Exclude, ""), "a pattern to exclude is empty, so it would keep no file from being removed")
	}
	return o, o.checkCombinations()
}

// NewForJob is [New] for a job of a batch, whose own options apply after those of the batch.
func NewForJob[Option ~func(*Options)](op Op, batch, own []Option) (*Options, error) {
	alone := apply(own)
	if err := alone.checkTaken(op, true); err != nil {
		return nil, err
	}
	o := apply(append(slices.Clip(batch), Overriding(own)))
	o.Op, o.IsJobsProgress = op, alone.Progress != nil
	return o, o.checkCombinations()
}

func apply[Option ~func(*Options)](given []Option) *Options {
	o := new(Options)
	applyTo(o, given)
	o.Checks.Partial = max(o.Offset, o.End, o.Last) > 0
	if o.IsRangeOrDecoded() {
		o.Size = filesize.Size{} // it is that of the whole file, as stored
	}
	return o
}

func applyTo[Option ~func(*Options)](o *Options, given []Option) {
	for _, option := range given {
		if o.Require(option != nil, "an option is nil"); option != nil {
			option(o)
		}
	}
}

// Overriding combines options into one whose headers and login replace earlier ones, and are not added to them.
func Overriding[Option ~func(*Options)](given []Option) Option {
	return func(o *Options) {
		earlier, earlierPublic := o.Login, o.PublicHeader
		o.Login, o.PublicHeader = Login{}, nil
		applyTo(o, given)
		for name := range o.PublicHeader {
			earlier.Header.Del(name)
		}
		o.Login = o.Login.over(earlier)
		o.PublicHeader = dispatch.Overlaid(earlierPublic, o.PublicHeader)
	}
}

// Require makes the call fail with [fs.ErrInvalid] and that message, unless ok.
func (o *Options) Require(ok bool, problem string) {
	if !ok {
		o.Refuse(fault.Invalid("%s", problem))
	}
}

// Refuse makes the call fail with err, unless that is nil or an earlier option has failed.
func (o *Options) Refuse(err error) { o.err = cmp.Or(o.err, err) }

// ForTarget returns the options for the target of a copy, without those that apply to its source.
func (o *Options) ForTarget() *Options {
	target := *o
	target.Read, target.Selection = Read{}, walk.Selection{}
	target.Queue = false
	return &target
}

// ID tells one value of an option from every other, where the value itself cannot be compared.
type ID uint64

var lastID atomic.Uint64

// NewID returns an ID that no other option has. It is never 0.
func NewID() ID { return ID(lastID.Add(1)) }

// AddID records that the option with that ID has been applied.
func (o *Options) AddID(id ID) { o.ids = append(o.ids, id) }

// Variant returns a hash that is equal for two sets of options only if a download under one serves for the other.
func (o *Options) Variant() [sha256.Size]byte {
	sent := fmt.Sprintf("%q %q %#v", o.Login.Header, o.PublicHeader, o.Login.Credential)
	return sha256.Sum256(fmt.Append([]byte(sent), o.ids, o.MaxSize, o.Read, o.Save))
}

// Login is what a call sends only to the servers that it is meant for.
type Login struct {
	Header      http.Header
	Credential  schemes.Credential
	Authorizers []dispatch.Authorizer
}

// ForOtherThan returns the part of the login that also applies to URLs other than home: the authorizers, each bound to its origin.
func (l Login) ForOtherThan(home *uri.URL) Login {
	authorizers := slices.Clone(l.Authorizers)
	for i := range authorizers {
		authorizers[i].Origin = cmp.Or(authorizers[i].Origin, home.Origin())
	}
	return Login{Authorizers: authorizers}
}

// over returns a job's login, with as much of its batch's as does not compete with it.
func (l Login) over(batch Login) Login {
	if l.logsInAtHome() {
		batch.Header.Del("Authorization")
		batch.Credential = schemes.Credential{}
		for i := range batch.Authorizers {
			batch.Authorizers[i].NotAtHome = true
		}
	}
	return Login{
		Header:      dispatch.Overlaid(batch.Header, l.Header),
		Credential:  cmp.Or(l.Credential, batch.Credential),
		Authorizers: slices.Concat(batch.Authorizers, l.Authorizers),
	}
}

// logsInAtHome reports that the login has credentials for the origin of the call's own URL.
func (l Login) logsInAtHome() bool {
	hasCredential := l.Credential != schemes.Credential{} || l.Header["Authorization"] != nil
	return hasCredential || slices.ContainsFunc(l.Authorizers, func(a dispatch.Authorizer) bool { return a.Origin == "" })
}
