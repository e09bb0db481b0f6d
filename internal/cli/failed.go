package cli

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filekind"
	"github.com/fetch/fetch/internal/base/wholefile"
)

// checkFailedList fails before any transfer, so that no failure goes unlisted.
func (a *app) checkFailedList() error {
	f := a.flags
	f.failed = expandHome(f.failed)
	info, err := os.Stat(f.failed)
	if f.failed == "-" || isURL(f.failed, a.registry) || err == nil && !filekind.IsFile(info) {
		return usage("--failed takes the path of a file; for stdout, use --json")
	}
	if f.shard.count > 1 && a.failedIsInput() {
		return usage("--failed would replace the list that the other shards have yet to run; give each shard a file of its own")
	}
	if err := wholefile.Check(f.failed); err != nil {
		return fault.Local(fmt.Errorf("--failed: %w", err))
	}
	return nil
}

func (a *app) failedIsInput() bool {
	return slices.ContainsFunc(a.flags.inputs, func(input string) bool { return isSamePath(input, a.flags.failed) })
}

// writeFailedList makes the list private, as a query may hold a token. If the run was cut short
// and the old list was its input, that stays, since only it has the files that were never begun.
func (a *app) writeFailedList(ctx context.Context, list []byte) error {
	path := a.flags.failed
	switch {
	case path == "":
		return nil
	case ctx.Err() != nil && a.failedIsInput():
		a.screen.insist(path + " was not written, since the run did not reach its end")
		return nil
	}
	return fault.Local(wholefile.WritePrivate(path, list))
}
