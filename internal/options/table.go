package options

import (
	"errors"

	"github.com/fetch/fetch/internal/base/fault"
)

// Op is a public operation, or a set of them.
type Op uint32

// The operations.
const (
	OpOpen Op = 1 << iota
	OpOpenReaderAt
	OpFS
	OpFetchSums
	OpStat
	OpList
	OpDownload
	// OpDownloadAll is Mirror too.
	OpDownloadAll
	OpUpload
	OpCopy
	OpCopyAll
	OpSync
	OpLock
	OpVerify
	OpRemove
	OpRemoveAll
	OpRename
	OpMove
	OpPresign
	// OpReadArchive lists an archive or copies members to a writer, and OpExtract saves them.
	OpReadArchive
	OpExtract

	all Op = 1<<iota - 1
)

// These are the sets of operations that the table uses.
const (
	archives = OpReadArchive | OpExtract
	copies   = OpCopy | OpCopyAll
	uploads  = OpUpload | copies
	changes  = OpRemove | OpRename
	// jobLists take a sequence of jobs, and batches work on many files.
	jobLists = OpDownloadAll | OpLock | OpVerify
	batches  = jobLists | OpCopyAll | OpSync | OpMove | OpRemoveAll
	// saves write local files, and readOnly write no file of the caller's.
	saves    = OpDownload | OpDownloadAll | OpExtract
	readOnly = OpOpen | OpOpenReaderAt | OpFS | OpFetchSums | OpStat | OpList | OpReadArchive
	// readsOne read a single file from start to end, and reads do that for one file or many.
	readsOne = OpOpen | OpFetchSums | OpDownload | OpCopy | archives
	reads    = readsOne | OpFS | OpDownloadAll | OpCopyAll
	verifies = reads | OpUpload | OpLock | OpVerify
	// noBytes transfer no file's content.
	noBytes = OpStat | OpList | OpVerify | changes | OpRemoveAll | OpPresign
	walks   = OpList | OpDownloadAll | OpSync | OpLock | OpCopyAll | OpMove | OpRemoveAll
	// checksURL take a choice of files as long as it chooses just their own URL. See [walk.Selection.CheckOne].
	checksURL = OpOpen | OpOpenReaderAt | OpFS | OpDownload | OpVerify | uploads | changes | archives
	// expandable are those of them that also take recursion, patterns and links, which a plain file's URL makes harmless.
	expandable = checksURL &^ (changes | OpVerify)
	// describes read no file that a choice of files is about.
	describes = OpStat | OpFetchSums
)

// IsReadOnly reports an operation that writes no file, here or on a server.
func (op Op) IsReadOnly() bool { return op&readOnly != 0 }

// scope limits an option, in the operations that take jobs, to the whole batch or to one job.
type scope struct{ batchOnlyIn, jobOnlyIn Op }

var either, wholeCall, oneJob = scope{}, scope{batchOnlyIn: jobLists}, scope{jobOnlyIn: jobLists}

// row says what each operation does with one public option. An operation in
// neither set refuses it. A new operation takes the rows that name all, and refuses the rest until it is added to them.
type row struct {
	// name is that of the public function, and noun is how an error calls it.
	name, noun string
	// isGiven is nil for an option that is never refused.
	isGiven func(*Options) bool
	// ignoredBy has only the operations to which the option could make no difference.
	obeyedBy, ignoredBy Op
	scope               scope
}

// table has a row for each public option. One has two rows if its values differ in where they apply.
var table = []row{
	// How servers are asked.
	{"WithHeader", "", nil, all &^ OpVerify, OpVerify, either},
	{"WithPublicHeader", "", nil, all &^ OpVerify, OpVerify, either},
	{"WithCredential", "", nil, all &^ OpVerify, OpVerify, either},
	{"WithAuthorizer", "", nil, all &^ OpVerify, OpVerify, either},
	{"WithHandler", "", nil, all &^ OpVerify, OpVerify, either},
	{"WithJar", "", nil, all &^ OpVerify, OpVerify, either},
	{"WithBatch", "", nil, all &^ OpVerify, OpVerify, either},
	{"WithReplies", "", nil, all &^ OpVerify, OpVerify, either},
	{"WithQueue", "", nil, all &^ OpVerify, OpVerify, either},

	// Tuning and reports.
	{"WithProgress", "", nil, all&^(noBytes|OpFetchSums) | OpVerify, all, either},
	{"WithSegments", "", nil, reads&^OpFetchSums | OpSync | OpMove | OpLock, all, either},
	{"WithCache", "", nil, OpOpenReaderAt | archives, all, either},
	{"WithKeepInCache", "", nil, OpOpen | OpFS | OpLock | copies | archives, all, either},
	{"WithRevalidation", "", nil, all &^ noBytes, all, either},

	// What is read, and how it is verified.
	{"WithChecksum", "a checksum", func(o *Options) bool { return len(o.Checks.Given.Sums()) > 0 }, verifies, OpStat | OpList, either},
	{"WithSums", "a checksum file", func(o *Options) bool { return len(o.Checks.Files) > 0 }, verifies, OpStat | OpList, either},
	{"WithVerifier", "a verifier", func(o *Options) bool { return o.Checks.Given.HasCustomCheck() }, verifies &^ (OpUpload | OpFetchSums), OpStat | OpList, either},
	{"WithLocked", "the demand for a checksum", func(o *Options) bool { return o.Locked }, verifies | OpOpenReaderAt, noBytes, wholeCall},
	{"WithLastBytes", "a range", func(o *Options) bool { return o.Last > 0 }, reads &^ OpFetchSums, OpStat | OpList, either},
	{"WithRange", "a range", func(o *Options) bool { return o.Checks.Partial }, reads &^ OpFetchSums, OpStat | OpList, either},
	{"WithCompression", "decompression", func(o *Options) bool { return o.Decode }, reads | OpOpenReaderAt, noBytes | OpUpload, either},
	{"WithMaxSize", "", nil, all &^ noBytes, noBytes, either},
	{"WithAcceptHTML", "", nil, all &^ noBytes, noBytes, either},
	{"WithIfChanged", "a condition on one file's version", func(o *Options) bool { return o.IfChanged != nil }, readsOne | OpOpenReaderAt | OpStat | OpDownloadAll, OpVerify, oneJob},
	{"WithFallback", "a fallback URL for one file", func(o *Options) bool { return len(o.Mirrors) > 0 }, readsOne | OpStat | OpDownloadAll | OpLock, OpVerify, oneJob},

	// Where and how files are written.
	{"WithIfExists", "keeping an existing file", func(o *Options) bool { return o.IfExists.NeverReplaces() }, saves | uploads | OpSync | OpMove, readOnly | OpLock | OpVerify, either},
	{"WithIfExists", "overwriting files that are up to date", func(o *Options) bool { return o.IfExists == Overwrite }, saves | uploads | changes | OpSync | OpMove, readOnly | OpLock | OpVerify, either},
	{"WithKeepEqual", "keeping an equal file while overwriting, skipping, renaming or failing", func(o *Options) bool { return o.KeepEqual && o.IfExists != Update }, uploads | OpExtract, all &^ saves, either},
	{"WithFsync", "", nil, saves | uploads | OpSync | OpMove, all, either},
	{"WithMode", "a file mode", func(o *Options) bool { return o.Mode != 0 }, saves, readOnly | changes | OpVerify, either},
	{"WithDir", "a folder to save in", func(o *Options) bool { return o.Dir != "" }, saves | OpSync | jobLists, readOnly | uploads | changes, scope{jobOnlyIn: OpLock}},
	{"WithDryRun", "a dry run", func(o *Options) bool { return o.DryRun }, all &^ (readOnly | OpVerify), readOnly | OpVerify, wholeCall},
	{"WithServerName", "a name from the server", func(o *Options) bool { return o.ServerName }, OpDownload | OpDownloadAll, all &^ (copies | OpLock | OpVerify), either},
	{"WithKeepPath", "keeping the URL's folders", func(o *Options) bool { return o.KeepPath }, OpDownload | jobLists, all &^ copies, either},

	// Which files are taken.
	{"WithRecursion", "recursion", func(o *Options) bool { return o.Selection.Recursive }, walks | expandable, describes, either},
	{"WithGlob", "a pattern", func(o *Options) bool { return o.Selection.Glob }, OpMove | OpRemoveAll | OpList | OpDownloadAll | OpLock | expandable, describes, either},
	{"WithLinks", "taking a page's links", func(o *Options) bool { return o.Selection.Links }, OpList | OpDownloadAll | OpLock | expandable, describes, either},
	{"WithDepth", "", nil, walks, all, either},
	{"WithInclude", "a pattern to include", func(o *Options) bool { return len(o.Selection.Filter.Include) > 0 }, walks | checksURL&^archives, describes, either},
	{"WithExclude", "a pattern to exclude", func(o *Options) bool { return len(o.Selection.Filter.Exclude) > 0 }, walks | checksURL&^archives, describes, either},
	{"WithNewerThan", "a choice by age", func(o *Options) bool { return !o.Selection.Period.After.IsZero() }, walks | checksURL&^OpFS, describes, either},
	{"WithOlderThan", "a choice by age", func(o *Options) bool { return !o.Selection.Period.Before.IsZero() }, walks | checksURL&^OpFS, describes, either},
	{"WithTreeSums", "a tree's checksum file", func(o *Options) bool { return o.Selection.SumsName != "" }, OpDownloadAll | OpLock | checksURL, describes | OpList, either},

	// How a batch is run.
	{"WithJobs", "the number of jobs", func(o *Options) bool { return o.Jobs > 0 }, batches, all, wholeCall},
	{"WithNamesFirst", "reading all names first", func(o *Options) bool { return o.NamesFirst }, jobLists | OpCopyAll, all, wholeCall},
	{"WithShard", "a shard", func(o *Options) bool { return o.Shards > 1 }, jobLists | OpSync, readOnly &^ (OpList | OpFS), wholeCall},
	{"WithFailedList", "a list of failures", func(o *Options) bool { return o.FailedList != nil }, jobLists, readOnly, wholeCall},

	// Sync and Lock.
	{"WithDelete", "deleting extra files", func(o *Options) bool { return o.Delete }, OpSync, 0, wholeCall},
	{"WithMaxDelete", "a limit on deletions", func(o *Options) bool { return o.MaxDelete != nil }, OpSync | OpRemoveAll, 0, wholeCall},
	{"WithProtected", "protecting a file from removal", func(o *Options) bool { return len(o.Protected) > 0 }, OpRemoveAll | OpMove, 0, wholeCall},
	{"WithRootGuard", "guarding roots", func(o *Options) bool { return o.GuardsRoots }, OpRemoveAll, 0, wholeCall},
	{"WithMove", "moving", func(o *Options) bool { return o.Move }, OpSync | OpMove, 0, wholeCall},
	{"WithCheck", "checking without copying", func(o *Options) bool { return o.Check }, OpSync, 0, wholeCall},
	{"WithRenewal", "renewing pins", func(o *Options) bool { return o.Renew }, OpLock, all, wholeCall},
	{"WithKeepQuery", "keeping a query parameter", func(o *Options) bool { return len(o.KeepQuery) > 0 }, OpLock, all, wholeCall},
}

// opNouns are how an error calls each operation.
var opNouns = map[Op]string{
	OpOpen: "reading a file", OpOpenReaderAt: "random access", OpFS: "a file system", OpFetchSums: "reading a checksum file",
	OpStat: "describing a file", OpList: "a listing", OpDownload: "the download of one file", OpDownloadAll: "a batch of downloads",
	OpUpload: "an upload", OpCopy: "a copy", OpCopyAll: "a batch of copies", OpSync: "a sync", OpLock: "a lock", OpVerify: "verifying",
	OpRemove: "a removal", OpRename: "a rename", OpReadArchive: "an archive", OpExtract: "unpacking an archive",
	OpRemoveAll: "a removal", OpMove: "a move", OpPresign: "signing a link",
}

// checkTaken returns an error for the first option that is invalid, or that the table does not let op take.
// isJobs says that they are the options of one job.
func (o *Options) checkTaken(op Op, isJobs bool) error {
	if o.err != nil {
		return o.err
	}
	for i := range table {
		r := &table[i]
		if r.isGiven == nil || !r.isGiven(o) {
			continue
		}
		if problem := r.problem(op, isJobs); problem != "" {
			return fault.Mark(errors.ErrUnsupported, fault.Invalid("%s %s", r.noun, problem))
		}
	}
	return nil
}

// problem returns why op refuses the row's option, as the end of a sentence. It is empty if op takes it.
func (r *row) problem(op Op, isJobs bool) string {
	switch {
	case op&(r.obeyedBy|r.ignoredBy) == 0:
		return "does not apply to " + opNouns[op]
	case isJobs && op&r.scope.batchOnlyIn != 0:
		return "is for a whole batch, not for one job"
	case !isJobs && op&r.scope.jobOnlyIn != 0:
		return "is not for a whole batch; give it to that file's job"
	}
	return ""
}

// checkCombinations returns an error for options that contradict each other.
func (o *Options) checkCombinations() error {
	selection, period := o.Selection, o.Selection.Period
	o.Require(period.IsZero() || !selection.Links, "a choice by age applies to the files of a folder, and not to a page's links")
	o.Require(period.Before.IsZero() || period.After.Before(period.Before), "no file can be both that new and that old")
	o.Require(o.IfChanged == nil || !selection.Expands(), "only the reading of one file can depend on whether it has changed")
	o.Require(!o.Move || !o.Delete, "a move empties the source, so the next run would delete the copies")
	o.Require(!o.Check || !o.Move, "a check changes nothing, so it cannot move")
	o.Require(!o.Check || o.IfExists == Update, "a check changes nothing, so there is no choice about existing files")
	o.Require(!o.Delete || o.IfExists != Rename, "the next run would delete the copies that have numbered names")
	o.Refuse(selection.Filter.Validate())
	return o.err
}
