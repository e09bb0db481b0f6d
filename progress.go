package fetch

import "github.com/fetch/fetch/internal/options"

// Progress is how far one transfer has come.
type Progress struct {
	// Index, URL and Path are as in the transfer's [Result].
	Index     int
	URL, Path string

	// Done includes the bytes of an earlier run, and falls if a transfer starts
	// again. Size is -1 if it is unknown.
	Done, Size int64
}

// WithProgress calls report as bytes arrive. It must be quick, and safe for
// concurrent use.
func WithProgress(report func(Progress)) Option {
	if report == nil {
		return func(o *options.Options) { o.Progress = nil }
	}
	return func(o *options.Options) { o.Progress = func(p options.Progress) { report(Progress(p)) } }
}
