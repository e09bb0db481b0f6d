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

// checkFailedList checks that the file of --failed can be written. It runs before any transfer, so that no failure goes unlisted.
func (a *app) checkFailedList() error {
	f := a.flags
	f.failed = expandHome(f.failed)
	info, err := os.Stat(f.failed)
	isPath := f.failed != "-" && !isURL(f.failed, a.registry)
	if isOtherKind := err == nil && !filekind.IsFile(info); !isPath || isOtherKind {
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

// writeFailedList writes the file of --failed, readable only by the user, since a query may hold a token. If the run was interrupted
// and that file was its input, the old file is kept, since only it lists the files that were never started.
func (a *app) writeFailedList(ctx context.Context, list []byte) error {
	path := a.flags.failed
	switch {
	case path == "":
		return nil
	case ctx.Err() != nil && a.failedIsInput():
		a.screen.alwaysWarn(path + " was not written, since the run did not reach its end")
		return nil
	}
	return fault.Local(wholefile.WritePrivate(path, list))
}
