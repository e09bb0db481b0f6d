// Package download reads one remote file into a draft, such as a part file: from the cache or from
// the first mirror that works, on several connections, and continuing what an earlier run left.
// It verifies the draft, and then hands it to a [Destination], which decides what becomes of it.
//
// It may assume that a stream gives the right bytes or an error.
package download

import (
	"context"
	"errors"
	"io"

	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/disk/partfile"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/schemes"
)

// FromCache is [Result.ServedBy] for a file that came from the cache.
const FromCache = "cache"

// ErrRefused marks an error of [Destination.Commit] after which the whole draft is kept for the user.
var ErrRefused = errors.New("the complete download may not take its name")

// Draft holds the bytes of a download until they are verified. It is safe for concurrent use.
type Draft interface {
	io.ReaderAt
	// Fill writes content at offset.
	Fill(offset int64, content io.WriterTo) (int64, error)
	// Checkpoint records which ranges the draft has, and Record returns the last such record.
	Checkpoint(partfile.Record) error
	Record() (partfile.Record, bool)
	Path() string
}

// Destination provides the draft of a download, and takes it once it is complete.
type Destination interface {
	// Path names the file in log messages.
	Path() string
	// Draft returns the draft so far, which may be an earlier run's, or nil.
	Draft() Draft
	// Prepare returns a draft for a file of that length, or of -1, that holds the ranges in have and nothing else.
	Prepare(info schemes.Info, length int64, have []partfile.Range) (Draft, error)
	// Commit takes the draft, which is complete and verified.
	Commit(ctx context.Context, file Complete) error
	// Discard drops the draft.
	Discard()
}

// Complete describes a draft that is complete and verified.
type Complete struct {
	// Key identifies the URL that gave the bytes. See [Source.Key].
	Key     string
	Version version.Stamp
	Size    int64
	// Resumed says that some of the bytes are an earlier run's.
	Resumed bool
}

// Result says how the bytes of a download were obtained.
type Result struct {
	// Bytes is how many were received.
	Bytes int64
	// ServedBy is empty, a mirror's redacted URL, or [FromCache].
	ServedBy string
}

// Save downloads the file from the cache or from this source, and commits it to dest.
// It starts again, on one connection, when the parts turn out not to belong together.
func (s *Source) Save(ctx context.Context, dest Destination) (Result, error) {
	served, err := s.cache().copyTo(ctx, dest)
	switch {
	case err != nil:
		return Result{}, err
	case served:
		return Result{ServedBy: FromCache}, nil
	}
	var result Result
	for restarted := false; ; restarted = true {
		a := &attempt{source: s, dest: dest, oneConnection: restarted}
		err := a.run(ctx)
		result.Bytes += a.received
		if err == nil {
			result.ServedBy = s.servedBy()
		}
		if !isWrongBytes(err) {
			return result, err
		}
		dest.Discard()
		// If one whole response fails its checksum, the source has the wrong file.
		mayBeBadJoin := a.joined && !restarted
		if errors.Is(err, checksum.ErrMismatch) && !mayBeBadJoin {
			return result, err
		}
		// An earlier run's part is no failure of this run's attempts.
		if err := s.Stream.Restart(ctx, causeOf(err), !a.resumed); err != nil {
			return result, err
		}
	}
}

// isWrongBytes reports that the bytes so far are of no use, even to a later run.
func isWrongBytes(err error) bool {
	return errors.Is(err, schemes.ErrChanged) || errors.Is(err, checksum.ErrMismatch)
}

// causeOf returns what to report of err if starting again does not help.
func causeOf(err error) error {
	if unjoinable, ok := errors.AsType[*stream.UnjoinableError](err); ok {
		return unjoinable.Cut
	}
	return err
}
