package web

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAStreamThatWaitsForOthersDoesNotStallForALongTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		group, began := &streamGroup{stallTimeout: time.Minute}, time.Now()
		var waited time.Duration
		group.join(func() { waited = time.Since(began) })
		group.join(func() { t.Error("a transfer that has left was kept alive") }).leave()
		busy := group.join(func() {})
		for range 2 * maxStarvation * 60 {
			time.Sleep(time.Second)
			busy.noteProgress()
		}
		if waited.Round(time.Minute) != maxStarvation*time.Minute {
			t.Errorf("it was kept alive for %s", waited)
		}
	})
}
