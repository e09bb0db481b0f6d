//go:build !linux

package file

import (
	"context"
	"io/fs"
	"os"
)

// open opens path, and describes it. Only Linux can tell a pipe that has no writer yet from one that has ended, so the open may block.
func (h *handler) open(ctx context.Context, path string) (*os.File, fs.FileInfo, error) {
	return described(h.openWaiting(ctx, path))
}
