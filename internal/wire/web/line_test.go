package web

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestWaitingATurnIsNoStallForALongTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, began := &line{patience: time.Minute}, time.Now()
		var waited time.Duration
		l.join(func() { waited = time.Since(began) })
		l.join(func() { t.Error("a transfer that has left was roused") }).leave()
		busy := l.join(func() {})
		for range 2 * maxTurns * 60 {
			time.Sleep(time.Second)
			busy.advance()
		}
		if waited.Round(time.Minute) != maxTurns*time.Minute {
			t.Errorf("it was kept alive for %s", waited)
		}
	})
}
