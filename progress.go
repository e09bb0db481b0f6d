package fetch

import "github.com/fetch/fetch/internal/options"

// Progress is how far one file has come, and how far the whole call has.
type Progress struct {
	// Index, URL and Path are as in the file's [Result].
	Index     int
	URL, Path string

	// Done includes the bytes of an earlier run, and falls if a transfer starts
	// again. Size is -1 if it is unknown, and 0 for an empty file.
	Done, Size int64

	// FilesDone counts the call's files that have ended, also those that were up to date,
	// were skipped or failed. Files counts them all, and is -1 until all have been found.
	// Folders and removals are not counted.
	FilesDone, Files int

	// BytesDone has all the bytes of the files that have ended, and those done of the rest. Bytes is
	// -1 while Files is, and stays so unless each file's exact size is known before it is read.
	// A total changes if the files turn out to differ from their listing, but is never below what is done.
	BytesDone, Bytes int64
}

// WithProgress calls report as bytes are transferred, or as [Client.Verify] hashes them. It must be
// quick, and safe for concurrent use.
//
// In a call on many files, each file also gets a last report, before its result and even if no byte moved:
// the one in which FilesDone rises. Such a call makes one report at a time, and FilesDone and BytesDone never fall.
// Unless it is stopped early, its final report has them equal to the totals that are known. For that, it may
// repeat the report before with the final counts, since every report is about a file.
//
// Given to [Job.With], report gets that job's reports instead of the batch's function, with the totals of the whole batch.
//
// A call about one file reports only as bytes move. Files is 1, Bytes and BytesDone are the file's, and FilesDone is 1 once Done is Size.
func WithProgress(report func(Progress)) Option {
	if report == nil {
		return func(o *options.Options) { o.Progress = nil }
	}
	return func(o *options.Options) { o.Progress = func(p options.Progress) { report(Progress(p)) } }
}
