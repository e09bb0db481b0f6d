package upload

import (
	"bytes"
	"context"
	"io"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/stream"
)

// This file looks for another writer that was given the same new name. Many servers
// first look for a file and then rename, even when told to replace none.

const (
	// sampleSize is how much of the start of a file is compared.
	sampleSize = 64 << 10
	// maxLostRaces keeps a server that changes what it stores from being sent the file under one name after another.
	maxLostRaces = 8
)

// sample keeps the first bytes that are written to it.
type sample []byte

func (s *sample) Write(p []byte) (int, error) {
	*s = append(*s, p[:min(len(p), sampleSize-len(*s))]...)
	return len(p), nil
}

// storeOnce uploads the payload under the present name.
func (j *Job) storeOnce(ctx context.Context, payload dispatch.Payload) error {
	if !j.mayMeetRival() {
		return j.Target.Upload(ctx, payload)
	}
	sent, rewind := new(sample), payload.Rewind
	payload.Body = io.TeeReader(payload.Body, sent)
	if rewind != nil {
		payload.Rewind = func() (io.Reader, error) {
			body, err := rewind()
			sent = new(sample)
			return io.TeeReader(body, sent), err
		}
	}
	if err := j.Target.Upload(ctx, payload); err != nil {
		return err
	}
	if j.isStillOurs(ctx, *sent) {
		return nil
	}
	if j.lostRaces++; j.lostRaces > maxLostRaces {
		return fault.New(fault.ErrChecksum, "the server gives back other bytes than were sent")
	}
	return fault.ErrTaken
}

// mayMeetRival is false for a disk or a store, which settle a race themselves, and for a move, which reads all back.
func (j Job) mayMeetRival() bool {
	return j.IfAbsent && !j.MustStay && !j.Target.Traits().NoFolders && j.Target.URL.Scheme() != "file"
}

// isStillOurs is false if the target does not start with the bytes that were sent. A server
// that will not show the file, or answers with something that it makes on demand, proves nothing.
func (j Job) isStillOurs(ctx context.Context, sent sample) bool {
	if len(sent) == 0 {
		return true
	}
	start, err := j.Target.Fork().Open(ctx, stream.Span{End: int64(len(sent))})
	if err != nil {
		return true
	}
	defer start.Close()
	found, err := io.ReadAll(start)
	return err != nil || start.Info.ModTime.IsZero() || bytes.Equal(found, sent)
}
