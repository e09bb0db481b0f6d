package progress

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
)

// totalRow returns the row for a whole batch. Its bar shows the bytes if their total is known, and otherwise the files.
func (t *Tracker) totalRow(now time.Time) row {
	p := t.totals
	if t.countsResults {
		p.BytesDone = t.moved.done
	}
	t.finished.done = p.BytesDone
	speed, finishRate := t.moved.rate(now), t.finished.rate(now)
	files, bytes := fmt.Sprint(p.FilesDone), humanize.IBytes(uint64(p.BytesDone))
	fraction, seconds := unknown, unknown
	if p.Files > 0 {
		files = fmt.Sprintf("%d/%d", p.FilesDone, p.Files)
		fraction, seconds = float64(p.FilesDone)/float64(p.Files), t.secondsLeftByFiles(now, finishRate)
	}
	allBytes := bytes
	if p.Bytes > 0 {
		allBytes += "/" + humanize.IBytes(uint64(p.Bytes))
		// The speed would not do here, since files that are up to date finish without moving a byte.
		fraction, seconds = float64(p.BytesDone)/float64(p.Bytes), float64(p.Bytes-p.BytesDone)/finishRate
	}
	rate, left := Rate(speed), timeLeft(seconds)
	return row{name: "total", fraction: fraction, captions: []string{
		caption(wide, files+" files", allBytes, rate, left), caption(0, files, bytes, rate, left), caption(0, files, left), files,
	}}
}

// secondsLeftByFiles estimates the time left, assuming that the remaining files are like those so far. It is negative if that is unknown.
func (t *Tracker) secondsLeftByFiles(now time.Time, rate float64) float64 {
	p := t.totals
	begun := float64(p.FilesDone + len(t.active))
	if begun == 0 {
		return unknown
	}
	waiting := max(float64(p.Files)-begun, 0)
	if p.BytesDone == 0 && len(t.active) == 0 { // as when every file fails
		return waiting / begun * now.Sub(t.finished.began).Seconds()
	}
	var rest float64
	for _, m := range t.active {
		rest += float64(max(m.size-m.done, 0))
	}
	meanSize := (float64(p.BytesDone) + rest) / begun
	return (rest + waiting*meanSize) / rate
}
