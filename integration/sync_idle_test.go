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
		p.faults.set(faultRules{})
		for range 3 {
			p.want(statuses{fetch.Unchanged: 1})
		}
		if _, transfers := p.faults.set(faultRules{}); transfers > 0 {
			p.Errorf("%d transfers", transfers)
		}
	})
}
