package fetch

import (
	"io"
	"io/fs"
	"math"
	"slices"
	"time"

	"github.com/fetch/fetch/internal/dispatch/health"
	"github.com/fetch/fetch/internal/dispatch/pins"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/schemes"
)

// Option sets up one call. A call ignores the options that could make no
// difference to it. One that it cannot obey, or an invalid or nil one, fails it with [io/fs.ErrInvalid].
type Option func(*options.Options)

// withID is for an option whose value cannot be compared, such as a function or a jar. Two jobs are then repeats only if they share that very option.
func withID(option Option) Option {
	id := options.NewID()
	return func(o *options.Options) {
		o.AddID(id)
		option(o)
	}
}

// WithChecksum makes the call fail with [ErrChecksum] unless the bytes match.
// A fragment such as #sha256=HEX on the URL does the same. Of several
// checksums, all must match. The zero Checksum is refused, since it would check nothing.
func WithChecksum(sum Checksum) Option {
	return func(o *options.Options) {
		o.Require(!sum.IsZero(), "the checksum is the zero value, which would check nothing")
		o.Checks.Given = o.Checks.Given.With(sum.sum, checksum.Given)
	}
}

// WithSums takes each file's checksum from sums: by its path, or else by a base
// name that only one entry has. A missing or ambiguous entry is an error. Of
// several, one at least must list the file, and all that do must match. Nil is refused.
func WithSums(sums *Sums) Option {
	return withID(func(o *options.Options) {
		file := sums.orZero().file
		o.Require(file.File != nil, "the Sums were not read from a checksum file")
		o.Checks.Files = append(o.Checks.Files, file)
	})
}

// WithAcceptHTML takes an HTML page even where the name promises data, as
// data.zip does. Without it, such a page is taken for a login or a bot check,
// and is a [*schemes.StatusError].
func WithAcceptHTML() Option { return func(o *options.Options) { o.AcceptHTML = true } }

// WithRange reads length bytes from offset, or all the rest if length is 0. It
// works whether or not the server has ranges. With 0 for both, a web server is
// still asked for a range, as a few demand.
func WithRange(offset, length int64) Option {
	return func(o *options.Options) {
		o.Require(min(offset, length) >= 0 && length <= math.MaxInt64-offset, "a range's offset and length cannot be negative, or overflow")
		o.Offset, o.End, o.Last = offset, 0, 0
		o.WholeRange = offset == 0 && length == 0
		if length > 0 {
			o.End = offset + length
		}
	}
}

// WithLastBytes is [WithRange] for the last n bytes, or all of a shorter file. If the server has
// no ranges or gives no size, the whole file is read to find them.
func WithLastBytes(n int64) Option {
	return func(o *options.Options) {
		o.Require(n > 0, "the number of last bytes must be above 0")
		o.Offset, o.End, o.Last, o.WholeRange = 0, 0, n, false
	}
}

// WithMaxSize makes a larger resource fail with [ErrTooLarge]. It cannot raise
// the policy's cap. 0 is refused, so that a quota which is used up does not allow everything.
func WithMaxSize(bytes int64) Option {
	return func(o *options.Options) {
		o.Require(bytes > 0, "a size cap must be above 0")
		o.MaxSize = bytes
	}
}

// WithBatch makes one batch of the calls that are given the same value of it, as
// the jobs of [Client.DownloadAll] are. A host that is dead is then not asked again for
// a minute, and a login that is refused twice is not sent again. A branch of a
// repository stays at the commit that the batch first saw.
func WithBatch() Option {
	tracker, commits := new(health.Tracker), new(pins.Map)
	return func(o *options.Options) { o.Health, o.Pins = tracker, commits }
}

// WithQueue makes [Client.Open] and [Client.Upload] wait for a connection slot at the host, as
// other calls do. An open resource keeps its slot until it is read to its end or
// closed, so a program that holds more than [Config.Connections] would wait for
// itself. [Client.Copy] holds one slot at each of its hosts.
func WithQueue() Option { return func(o *options.Options) { o.Queue = true } }

// WithIfChanged reads a resource only if it is no longer the version that last
// describes, as an earlier [Client.Open] or [Client.Stat] gave it. Otherwise the error is
// [ErrNotModified], and a download or a copy is [Unchanged], whether or not its target is there.
//
// A web server is sent the ETag and the time on every hop, and on other schemes the
// Version is compared. Where last proves nothing, as when it was seen within
// moments of a change or a redirect now leads to another path, the resource is read.
func WithIfChanged(last Info) Option { return withID(func(o *options.Options) { o.IfChanged = &last }) }

// WithCompression asks for gzip or deflate in transit, and decodes it. Such a
// transfer cannot be resumed or split. By default bytes arrive as they are stored.
func WithCompression() Option { return func(o *options.Options) { o.Decode = true } }

// Reply is one answer of a server.
type Reply = schemes.Reply

// WithReplies calls report for each reply that a handler reports: successes,
// redirects and refusals, on every attempt. A refusal's Body is its first 64 KiB,
// with the request's secrets masked. The URL keeps its query. report must be quick,
// and safe for concurrent use.
func WithReplies(report func(Reply)) Option { return func(o *options.Options) { o.Replies = report } }

// WithSegments reads a large file on n connections at once, within the host's
// budget. With 0, connections are added while they raise throughput. That is
// the default for a download, and for [Client.Open] if the server is a distant web
// server or store; otherwise it is 1. A client holds at most 54 MiB ahead of its readers.
func WithSegments(n int) Option {
	return func(o *options.Options) {
		o.Require(n >= 0, "the number of segments cannot be negative")
		o.Segments = &n
	}
}

// WithFallback names mirrors: other URLs of the same file, on any scheme. One that is down, lacks the
// file or gives wrong bytes is left for the next. With a checksum, the bytes so far are kept, a large
// file's further connections go to the later mirrors too, and [Client.Open] saves the file in a temporary
// folder before it gives any. A login and headers go only to the origin of the file's own URL.
// In a batch, give it to [Job.With].
func WithFallback(urls ...string) Option {
	return func(o *options.Options) { o.Mirrors = slices.Concat(o.Mirrors, urls) }
}

// WithVerifier has verify read the whole file before it gets its name, or before [Client.Open] gives any
// of it. It counts as a checksum, and an error matches [ErrChecksum]. It may be called more than once,
// and for a file that is in place. Package signature has verifiers for signatures.
func WithVerifier(verify func(content io.Reader) error) Option {
	return withID(func(o *options.Options) {
		o.Require(verify != nil, "a verifier cannot be nil")
		o.Checks.Given = o.Checks.Given.WithCustomCheck(func(content io.Reader) error {
			if err := verify(content); err != nil {
				return foreignError{err}
			}
			return nil
		})
	})
}

// WithIfExists says what a download or an upload does about an existing file.
func WithIfExists(choice IfExists) Option {
	return func(o *options.Options) {
		o.Require(choice >= Update && choice <= Fail, "unknown choice for an existing file")
		o.IfExists = options.IfExists(choice)
	}
}

// WithFsync flushes each file to the disk before it gets its name or, after an upload, where the server can.
// A download that replaces another file, or has 1 MiB or more, is always flushed.
func WithFsync() Option { return func(o *options.Options) { o.Fsync = true } }

// WithMode gives each file that is saved these permissions, whatever the umask, before it gets
// its name. A file that is up to date gets them too. They must let the owner read it.
func WithMode(mode fs.FileMode) Option {
	return func(o *options.Options) {
		o.Require(mode == mode.Perm() && mode&0o400 != 0, "a mode has only permissions, and lets the owner read the file")
		o.Mode = mode
	}
}

// WithDryRun reports what a download would do, and writes nothing.
func WithDryRun() Option { return func(o *options.Options) { o.DryRun = true } }

// WithServerName takes a name that the caller left open from Content-Disposition
// or the final URL. Only a base name is used, and never a hidden one.
func WithServerName() Option { return func(o *options.Options) { o.ServerName = true } }

// WithKeepPath puts the URL's folders before a name that the caller left open.
func WithKeepPath() Option { return func(o *options.Options) { o.KeepPath = true } }

// WithDir saves below dir, which is made if need be. A path that is absolute, or is below dir already, stays as it is.
func WithDir(dir string) Option { return func(o *options.Options) { o.Dir = dir } }

// WithJobs caps how many files of a batch are in flight. The default adapts to
// each host.
func WithJobs(n int) Option {
	return func(o *options.Options) {
		o.Require(n >= 0, "the number of jobs cannot be negative")
		o.Jobs = n
	}
}

// WithShard does only part index, counting from 0, of a batch cut into count
// parts. A file's part depends on its name alone, so separate machines agree.
func WithShard(index, count int) Option {
	return func(o *options.Options) {
		o.Require(index >= 0 && index < count, "a shard counts from 0, and is less than the number of shards")
		o.Shard, o.Shards = index, count
	}
}

// WithNamesFirst reads all of a batch's jobs before any transfer, so that all the
// URLs that want one name are refused. Without it, the first gets the name.
func WithNamesFirst() Option { return func(o *options.Options) { o.NamesFirst = true } }

// WithRecursion makes a batch or a listing take in everything below a folder.
// Symlinks to folders are not followed.
func WithRecursion() Option { return func(o *options.Options) { o.Selection.Recursive = true } }

// WithDepth stops recursion after that many levels. With 1, only the folder's
// own files are taken. 0 is refused.
func WithDepth(levels int) Option {
	return func(o *options.Options) {
		o.Require(levels > 0, "the depth must be above 0")
		o.Selection.Depth = levels
	}
}

// WithGlob makes a batch or a listing read *, **, [a-z] and {a,b} in a URL's
// path as patterns. No match is [io/fs.ErrNotExist].
func WithGlob() Option { return func(o *options.Options) { o.Selection.Glob = true } }

// WithLinks makes a batch or a listing take the files that an HTML page links
// to. Only http, https, ftp and ftps links count.
func WithLinks() Option { return func(o *options.Options) { o.Selection.Links = true } }

// WithInclude takes only the files of a folder or page that match a pattern, in
// any case. A pattern with a slash matches the path, and any other a name. One
// that matches a folder covers all below it. With no pattern it chooses every
// file, and so a call that removes files refuses it.
func WithInclude(patterns ...string) Option {
	return func(o *options.Options) {
		o.HasInclude = true
		o.Selection.Filter.Include = append(o.Selection.Filter.Include, patterns...)
	}
}

// WithExclude leaves out the files and folders that match a pattern, written as
// for [WithInclude].
func WithExclude(patterns ...string) Option {
	return func(o *options.Options) { o.Selection.Filter.Exclude = append(o.Selection.Filter.Exclude, patterns...) }
}

// WithNewerThan takes only the files of a folder that last changed after t. A file
// whose server does not tell is an error.
func WithNewerThan(t time.Time) Option {
	return func(o *options.Options) { o.Selection.Period.After = t }
}

// WithOlderThan is [WithNewerThan] for the files that last changed before t. The zero time is refused.
func WithOlderThan(t time.Time) Option {
	return func(o *options.Options) {
		o.Require(!t.IsZero(), "no file is older than the zero time")
		o.Selection.Period.Before = t
	}
}

// WithTreeSums verifies a tree by the checksum file of that name in each folder.
// A local file that fails is fetched again, even if its size and time match.
func WithTreeSums(name string) Option {
	return func(o *options.Options) {
		o.Require(name != "", "the name of a tree's checksum file is empty")
		o.Selection.SumsName = name
	}
}
