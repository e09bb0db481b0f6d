package integration

import (
	"testing"
	"time"

	"github.com/fetch/fetch"
)

func TestEveryLaterSyncOfARecentFileIsIdle(t *testing.T) {
	onEachPair(t, []string{"webdav", "sftp"}, onlyLocal, func(p pair) {
		p.from.write("f", "recent", time.Now().Add(-time.Minute))
		p.want(statuses{fetch.Saved: 1})
		p.gate.set(gateRules{})
		for range 3 {
			p.want(statuses{fetch.Unchanged: 1})
		}
		if _, transfers := p.gate.set(gateRules{}); transfers > 0 {
			p.Errorf("%d transfers", transfers)
		}
	})
}
