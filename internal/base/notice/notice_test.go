package notice

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlySlowWorkIsLogged(t *testing.T) {
	for took, want := range map[time.Duration]int{noticeable / 2: 0, 3 * noticeable: 1} {
		synctest.Test(t, func(t *testing.T) {
			var log strings.Builder
			done := IfSlow(t.Context(), slog.New(slog.NewTextHandler(&log, nil)), Listing, slog.String("url", "u"))
			time.Sleep(took)
			done()
			time.Sleep(time.Hour)
			if strings.Count(log.String(), Listing) != want {
				t.Errorf("after %s: got %q", took, &log)
			}
		})
	}
}
