package download

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/stream"
)

// This file goes from one place that has a file to the next.

// briefAttempts is what a place gets while another is yet to be tried.
const briefAttempts = 2

func (j Job) places() []*stream.Source { return append([]*stream.Source{j.Source}, j.Fallbacks...) }

// servedBy names a place, unless it is the job's own.
func servedBy(place *stream.Source, places []*stream.Source) string {
	if place.URL == places[0].URL {
		return ""
	}
	return place.URL.Redacted()
}

// tryPlaces gives each place a brief turn, and then all its attempts to each whose failure may pass.
func tryPlaces(ctx context.Context, places []*stream.Source, logger *slog.Logger, try func(*stream.Source) error) error {
	if len(places) == 1 {
		return try(places[0])
	}
	failures := make([]error, len(places))
	for round := range 2 {
		for i, place := range places {
			isLast := i == len(places)-1
			if round > 0 && (isLast || place.Budget.Attempts <= briefAttempts || !fault.IsTransient(failures[i])) {
				continue
			}
			turn := place.Fork()
			if round == 0 && !isLast {
				turn.Budget.Attempts = min(turn.Budget.Attempts, briefAttempts)
			}
			err := try(turn)
			if err == nil || ctx.Err() != nil || isOfNoPlace(err) {
				return err
			}
			failures[i] = fault.Cause(turn.Failure("", err))
			logger.InfoContext(ctx, "leaving a place", "url", place.URL.Redacted(), "cause", failures[i].Error())
		}
	}
	err := failures[0]
	for i, place := range places[1:] {
		err = fmt.Errorf("%w; nor at %s: %w", err, place.URL.Redacted(), failures[i+1])
	}
	return err
}

// isOfNoPlace reports an end that another place would not change.
func isOfNoPlace(err error) bool {
	return slices.ContainsFunc([]error{fault.ErrLocal, fs.ErrExist, fault.ErrNotModified}, func(kind error) bool { return errors.Is(err, kind) })
}

// laterPlaces may each give a part of the file, since a checksum will judge the whole.
func (d *download) laterPlaces() (later []*stream.Source) {
	at := slices.IndexFunc(d.places, func(place *stream.Source) bool { return place.URL == d.job.Source.URL })
	for _, place := range d.places[at+1:] {
		if d.job.Source.HasChecksum && place.HasChecksum {
			later = append(later, place.Fork())
		}
	}
	return later
}

// checkSize takes a length that may be unknown.
func (j Job) checkSize(length int64) error {
	if length < 0 || j.Size.Allows(length) {
		return nil
	}
	return fault.New(fault.ErrChecksum, "it has %d bytes, where the list says %s", length, j.Size)
}
