package transfer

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
func (s *sender) storeOnce(ctx context.Context, payload dispatch.Payload) error {
	if !s.mayLoseRace() {
		return s.target.Upload(ctx, payload)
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
	if err := s.target.Upload(ctx, payload); err != nil {
		return err
	}
	if s.isStillOurs(ctx, *sent) {
		return nil
	}
	if s.lostRaces++; s.lostRaces > maxLostRaces {
		return fault.New(fault.ErrChecksum, "the server gives back other bytes than were sent")
	}
	return fault.ErrTaken
}

// mayLoseRace reports that another writer could replace a new file unnoticed. A disk and a store
// prevent that themselves, and a move reads all of its copy back.
func (s *sender) mayLoseRace() bool {
	preventsRaces := s.target.Traits().NoFolders || s.target.URL.Scheme() == "file"
	return s.ifAbsent && !s.mustStay && !preventsRaces
}

// isStillOurs is false if the target does not start with the bytes that were sent. A server
// that will not show the file, or answers with something that it makes on demand, proves nothing.
func (s *sender) isStillOurs(ctx context.Context, sent sample) bool {
	if len(sent) == 0 {
		return true
	}
	start, err := s.target.Fork().Open(ctx, stream.Span{End: int64(len(sent))})
	if err != nil {
		return true
	}
	defer start.Close()
	found, err := io.ReadAll(start)
	return err != nil || start.Info.ModTime.IsZero() || bytes.Equal(found, sent)
}
